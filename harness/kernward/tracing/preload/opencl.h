/* The little of OpenCL that the library needs, so that it builds where no headers are installed. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef void *cl_object; /* A context, queue, device, program, kernel, buffer, image or sampler. */
typedef int32_t cl_int;
typedef uint32_t cl_uint;
typedef uint64_t cl_flags;

enum {
    CL_SUCCESS = 0,
    CL_DEVICE_NAME = 0x102B,
    CL_DRIVER_VERSION = 0x102D,
    CL_CONTEXT_DEVICES = 0x1081,
    CL_QUEUE_DEVICE = 0x1091,
    CL_PROGRAM_DEVICES = 0x1163,
    CL_PROGRAM_BUILD_LOG = 0x1183,
    CL_KERNEL_FUNCTION_NAME = 0x1190,
    CL_KERNEL_NUM_ARGS = 0x1191,
};

/* The calls that the library defines and records. */
#define WRAPPED(X)                                                                                   \
    X(clCreateProgramWithSource) X(clCreateProgramWithBinary) X(clCreateProgramWithIL)               \
    X(clCreateProgramWithBuiltInKernels) X(clBuildProgram) X(clCompileProgram) X(clLinkProgram)      \
    X(clCreateKernel) X(clCreateKernelsInProgram) X(clCloneKernel) X(clSetKernelArg)                 \
    X(clSetKernelArgSVMPointer) X(clEnqueueNDRangeKernel) X(clEnqueueTask) X(clCreateBuffer)         \
    X(clCreateBufferWithProperties) X(clCreateSubBuffer) X(clCreateImage) X(clCreateImage2D)         \
    X(clCreateImage3D) X(clCreateImageWithProperties) X(clCreatePipe) X(clCreateSampler)             \
    X(clCreateSamplerWithProperties) X(clRetainMemObject) X(clReleaseMemObject) X(clRetainSampler)   \
    X(clReleaseSampler) X(clGetExtensionFunctionAddressForPlatform)

/* The calls that it only makes. */
#define QUERIES(X)                                                                                   \
    X(clGetDeviceInfo) X(clGetContextInfo) X(clGetCommandQueueInfo) X(clGetProgramInfo)              \
    X(clGetProgramBuildInfo) X(clGetKernelInfo)
