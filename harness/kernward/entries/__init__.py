"""Internal: entry files and settings, read and validated."""
