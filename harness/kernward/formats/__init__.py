"""Internal: signatures from every kernel format, and the reading of text, includes and build options."""
