"""Internal: record the OpenCL calls of an unmodified program, and judge the record."""
