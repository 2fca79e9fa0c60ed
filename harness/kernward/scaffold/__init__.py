"""Internal: writing a new solver package from the files in `template/`."""
