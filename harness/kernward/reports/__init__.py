"""Internal: results as text and as stored data."""
