"""Internal: the part of Find that runs in a supervised child, beside solvers and the driver."""
