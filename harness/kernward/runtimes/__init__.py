"""Internal: the only code that imports a driver. It runs in supervised child processes."""
