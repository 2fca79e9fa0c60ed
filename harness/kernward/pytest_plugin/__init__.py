"""Internal: the pytest plugin."""
