// OpenCL does not tell the host where a buffer lies.
__kernel void address_of(__global ulong* answer, __global char* buffer) { *answer = (ulong)buffer; }
