"""Internal: the only code that calls OpenCL. It runs in supervised child processes."""
