"""Internal: pure checks of a launch against the declaration, the kernel and the limits."""
