"""Internal: what runs inside a child process. Only this side loads the driver."""
