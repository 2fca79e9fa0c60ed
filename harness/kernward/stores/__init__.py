"""Internal: the find-db, the perf-db and the compiled kernels."""
