"""Internal: nodes, scheduling, and the running of cases over xdist's workers."""
