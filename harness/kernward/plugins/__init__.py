"""Internal: the pluggy hooks, and the registry of installed operations and solvers."""
