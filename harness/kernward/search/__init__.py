"""Internal: Find and tuning."""
