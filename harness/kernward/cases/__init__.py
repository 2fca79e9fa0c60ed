"""Internal: entries expanded into cases. Nothing here asks a device."""
