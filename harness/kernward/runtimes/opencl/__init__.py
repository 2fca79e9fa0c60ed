"""Internal: the OpenCL runtime, through pyopencl."""
