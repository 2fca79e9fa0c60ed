"""Internal: record the OpenCL, CUDA and HIP calls of an unmodified program, and judge the record."""
