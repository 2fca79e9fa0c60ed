/* What the test hosts share: OpenCL without its headers, linked or, with -DBY_DLSYM, opened at run time. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef void *H;
typedef unsigned U;
typedef uint64_t F;

#define CALLS(X)                                                                                          \
    X(int, clGetPlatformIDs, (U, H *, U *))                                                               \
    X(int, clGetPlatformInfo, (H, U, size_t, void *, size_t *))                                           \
    X(int, clGetDeviceIDs, (H, F, U, H *, U *))                                                           \
    X(H, clCreateContext, (void *, U, H *, void *, void *, int *))                                        \
    X(H, clCreateCommandQueue, (H, H, F, int *))                                                          \
    X(H, clCreateProgramWithSource, (H, U, const char **, const size_t *, int *))                         \
    X(H, clCreateProgramWithBinary, (H, U, H *, const size_t *, char **, int *, int *))                   \
    X(int, clBuildProgram, (H, U, H *, const char *, void *, void *))                                     \
    X(int, clCompileProgram, (H, U, H *, const char *, U, H *, const char **, void *, void *))            \
    X(H, clLinkProgram, (H, U, H *, const char *, U, H *, void *, void *, int *))                         \
    X(int, clGetProgramInfo, (H, U, size_t, void *, size_t *))                                            \
    X(H, clCreateKernel, (H, const char *, int *))                                                        \
    X(int, clCreateKernelsInProgram, (H, U, H *, U *))                                                    \
    X(H, clCloneKernel, (H, int *))                                                                       \
    X(int, clReleaseKernel, (H))                                                                          \
    X(H, clCreateBuffer, (H, F, size_t, void *, int *))                                                   \
    X(H, clCreateSubBuffer, (H, F, U, const size_t *, int *))                                             \
    X(H, clCreateImage2D, (H, F, const U *, size_t, size_t, size_t, void *, int *))                       \
    X(H, clCreateSampler, (H, U, U, U, int *))                                                            \
    X(H, clSVMAlloc, (H, F, size_t, U))                                                                   \
    X(int, clReleaseMemObject, (H))                                                                       \
    X(int, clSetKernelArg, (H, U, size_t, const void *))                                                  \
    X(int, clSetKernelArgSVMPointer, (H, U, const void *))                                                \
    X(int, clEnqueueNDRangeKernel, (H, H, U, const size_t *, const size_t *, const size_t *, U, H *, H *)) \
    X(int, clEnqueueTask, (H, H, U, H *, H *))                                                            \
    X(int, clEnqueueReadBuffer, (H, H, U, size_t, size_t, void *, U, H *, H *))                           \
    X(int, clFinish, (H))

#ifdef BY_DLSYM
#define DECLARE(type, name, params) static type(*name) params;
#define FETCH(type, name, params) name = dlsym(loader, #name);
#else
#define DECLARE(type, name, params) type name params;
#define FETCH(type, name, params)
#endif
CALLS(DECLARE)

enum { READ_WRITE = 1, WRITE_ONLY = 2, READ_ONLY = 4, COPY_HOST = 32 };

static H device, context, queue;

#define SET(kernel, index, value) clSetKernelArg(kernel, index, sizeof(value), &(value))

/* The first CPU, or the first GPU if DEVICE is gpu. Oclgrind counts only if it is any. */
static void open_device(void) {
#ifdef BY_DLSYM
    void *loader = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
#endif
    CALLS(FETCH)
    const char *wanted = getenv("DEVICE");
    H platforms[16];
    U count = 0;
    clGetPlatformIDs(16, platforms, &count);
    for (U i = 0; i < count && !device; i++) {
        char name[256] = "";
        clGetPlatformInfo(platforms[i], 0x902, sizeof name, name, NULL);
        if (strcmp(name, "Oclgrind") || (wanted && !strcmp(wanted, "any")))
            clGetDeviceIDs(platforms[i], wanted && !strcmp(wanted, "gpu") ? 4 : 2, 1, &device, NULL);
    }
    if (!device) fputs("no device\n", stderr), exit(2);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
}

static H from_source(const char *source) { return clCreateProgramWithSource(context, 1, &source, NULL, NULL); }

static H built(H program, const char *options) {
    clBuildProgram(program, 0, NULL, options, NULL, NULL);
    return program;
}

static H buffer(F flags) { return clCreateBuffer(context, flags, 4096, NULL, NULL); }

/* A `group` of 0 leaves it to the driver. */
static int launch(H kernel, size_t whole, size_t group) {
    return clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &whole, group ? &group : NULL, 0, NULL, NULL);
}
