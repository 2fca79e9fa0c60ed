"""Convolution: the operation, and its solvers."""
