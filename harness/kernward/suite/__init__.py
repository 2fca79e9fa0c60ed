"""Internal: from entry files and plugins to cases."""
