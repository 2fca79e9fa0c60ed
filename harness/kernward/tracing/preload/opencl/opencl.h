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
    CL_INVALID_VALUE = -30,
    CL_MEM_READ_WRITE = 1,
    CL_MEM_WRITE_ONLY = 2,
    CL_MEM_READ_ONLY = 4,
    CL_MEM_USE_HOST_PTR = 8,
    CL_MEM_ALLOC_HOST_PTR = 16,
    CL_MEM_COPY_HOST_PTR = 32,
    CL_MEM_HOST_WRITE_ONLY = 128,
    CL_MEM_HOST_READ_ONLY = 256,
    CL_MEM_HOST_NO_ACCESS = 512,
    CL_MAP_READ = 1,
    CL_MAP_WRITE = 2,
    CL_DEVICE_MEM_BASE_ADDR_ALIGN = 0x1019,
    CL_DEVICE_NAME = 0x102B,
    CL_DRIVER_VERSION = 0x102D,
    CL_CONTEXT_DEVICES = 0x1081,
    CL_QUEUE_DEVICE = 0x1091,
    CL_MEM_FLAGS = 0x1101,
    CL_MEM_SIZE = 0x1102,
    CL_MEM_ASSOCIATED_MEMOBJECT = 0x1107,
    CL_MEM_OFFSET = 0x1108,
    CL_PROGRAM_SOURCE = 0x1164,
    CL_PROGRAM_DEVICES = 0x1163,
    CL_PROGRAM_BUILD_OPTIONS = 0x1182,
    CL_PROGRAM_BUILD_LOG = 0x1183,
    CL_KERNEL_FUNCTION_NAME = 0x1190,
    CL_KERNEL_NUM_ARGS = 0x1191,
    CL_KERNEL_PROGRAM = 0x1194,
    CL_BUFFER_CREATE_TYPE_REGION = 0x1220,
};

cl_object clCreateBuffer(cl_object, cl_flags, size_t, void *, cl_int *);
cl_object clCreateSubBuffer(cl_object, cl_flags, cl_uint, const size_t *, cl_int *);
cl_int clRetainMemObject(cl_object);
cl_int clReleaseMemObject(cl_object);
cl_int clGetMemObjectInfo(cl_object, cl_uint, size_t, void *, size_t *);
cl_object clCreateCommandQueue(cl_object, cl_object, cl_flags, cl_int *);
cl_int clReleaseCommandQueue(cl_object);
cl_int clFinish(cl_object);

/* The last three parameters of a command: the events that it waits for, and its own. */
#define EVENTS cl_uint count, const cl_object *events, cl_object *event
cl_int clEnqueueReadBuffer(cl_object, cl_object, cl_uint, size_t, size_t, void *, EVENTS);
cl_int clEnqueueFillBuffer(cl_object, cl_object, const void *, size_t, size_t, size_t, EVENTS);
cl_int clEnqueueWriteBuffer(cl_object, cl_object, cl_uint, size_t, size_t, const void *, EVENTS);
