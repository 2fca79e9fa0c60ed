"""Internal: all that runs in a child process, beside a driver. `service.py` is the way in."""
