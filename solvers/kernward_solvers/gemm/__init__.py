"""Matrix multiplication: the operation, and its solvers."""
