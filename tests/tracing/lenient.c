/* A driver that takes any binary and any argument, as HIP's did in MIOpen's issue 1012. It runs nothing. */
#include <stdlib.h>

#define MAKES(name) void *name(void) { return malloc(1); }
#define ACCEPTS(name) int name(void) { return 0; }

MAKES(clCreateContext) MAKES(clCreateCommandQueue) MAKES(clCreateProgramWithBinary)
MAKES(clCreateProgramWithSource) MAKES(clCreateKernel) MAKES(clCreateBuffer)
ACCEPTS(clGetPlatformInfo) ACCEPTS(clBuildProgram) ACCEPTS(clSetKernelArg) ACCEPTS(clEnqueueNDRangeKernel)
ACCEPTS(clReleaseMemObject) ACCEPTS(clFinish)

int clGetPlatformIDs(unsigned room, void **platforms, unsigned *count) {
    *platforms = malloc(1), *count = 1;
    return 0;
}

int clGetDeviceIDs(void *platform, unsigned long type, unsigned room, void **devices) {
    *devices = malloc(1);
    return 0;
}
