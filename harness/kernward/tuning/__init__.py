"""Internal: Find, tuning and their stores."""
