/* Kernels, their arguments and their launches. A call that can kill the driver is recorded before it is made. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "queries.h"

enum { LONGEST_VALUE = 128 };
enum { UNREAD, VALUE, NO_VALUE, SHARED_POINTER };

static void record_kernel(cl_object kernel, cl_object program, cl_int status, Part name) {
    cl_uint count = UINT32_MAX;
    ask_into(ENTRY_clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS, &count, sizeof count);
    record(KERNEL, status, WORDS(WORD(kernel), WORD(program), count), PARTS(name));
}

EXPORT cl_object clCreateKernel(cl_object program, const char *name, cl_int *error) {
    cl_int status = CL_SUCCESS;
    cl_object kernel = REAL(clCreateKernel)(program, name, &status);
    record_kernel(kernel, program, status, string(name));
    if (error) *error = status;
    return kernel;
}

EXPORT cl_int clCreateKernelsInProgram(cl_object program, cl_uint room, cl_object *kernels, cl_uint *count) {
    cl_uint own = 0;
    if (!count) count = &own;
    cl_int status = REAL(clCreateKernelsInProgram)(program, room, kernels, count);
    for (cl_uint i = 0; status == CL_SUCCESS && kernels && i < *count && i < room; i++) {
        Part name = ask(ENTRY_clGetKernelInfo, kernels[i], CL_KERNEL_FUNCTION_NAME);
        record_kernel(kernels[i], program, status, name);
        discard(name);
    }
    return status;
}

EXPORT cl_object clCloneKernel(cl_object original, cl_int *error) {
    cl_object kernel = REAL(clCloneKernel)(original, error);
    if (kernel) record(CLONE, 0, WORDS(WORD(kernel), WORD(original)), NO_PARTS);
    return kernel;
}

/* Fails, where memcpy would crash, on memory that the driver never looked at. */
static bool copy_carefully(void *to, const void *from, size_t size) {
    int saved = errno;
    struct iovec here = {to, size}, there = {(void *)from, size};
    bool copied = process_vm_readv(getpid(), &here, 1, &there, 1, 0) == (ssize_t)size;
    errno = saved;
    return copied;
}

static cl_int settle_argument(Call *call, cl_int status) {
    settle(call, status);
    if (call) drop_if_repeated(call);
    return status;
}

EXPORT cl_int clSetKernelArg(cl_object kernel, cl_uint index, size_t size, const void *value) {
    size_t kept = value && size <= LONGEST_VALUE ? size : 0;
    Call *call =
        record(ARGUMENT, PENDING, WORDS(WORD(kernel), index, size, value ? UNREAD : NO_VALUE), PARTS({NULL, kept}));
    cl_int status = REAL(clSetKernelArg)(kernel, index, size, value);
    if (call && kept) {
        void *text = call->words + call->count;
        if (status == CL_SUCCESS) memcpy(text, value, kept);
        if (status == CL_SUCCESS || copy_carefully(text, value, kept)) call->words[3] = VALUE;
    }
    return settle_argument(call, status);
}

EXPORT cl_int clSetKernelArgSVMPointer(cl_object kernel, cl_uint index, const void *pointer) {
    Call *call = record(ARGUMENT, PENDING, WORDS(WORD(kernel), index, sizeof pointer, SHARED_POINTER),
                        PARTS({&pointer, sizeof pointer}));
    return settle_argument(call, REAL(clSetKernelArgSVMPointer)(kernel, index, pointer));
}

static Call *record_launch(cl_object queue, cl_object kernel, cl_uint dimensions, const size_t *offset,
                           const size_t *whole, const size_t *group) {
    cl_object device = NULL;
    ask_into(ENTRY_clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE, &device, sizeof device);
    uint64_t words[4 + 3 * 3] = {WORD(kernel), introduced(device), dimensions};
    const size_t *lists[] = {whole, group, offset};
    size_t count = 4;
    for (int list = 0; list < 3 && dimensions <= 3; list++) {
        if (lists[list]) words[3] |= 1u << list;
        for (cl_uint axis = 0; lists[list] && axis < dimensions; axis++) words[count++] = lists[list][axis];
    }
    return record(LAUNCH, PENDING, words, count, NO_PARTS);
}

EXPORT cl_int clEnqueueNDRangeKernel(cl_object queue, cl_object kernel, cl_uint dimensions, const size_t *offset,
                                     const size_t *whole, const size_t *group, cl_uint count,
                                     const cl_object *events, cl_object *event) {
    Call *call = record_launch(queue, kernel, dimensions, offset, whole, group);
    return settle(
        call, REAL(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offset, whole, group, count, events, event));
}

EXPORT cl_int clEnqueueTask(cl_object queue, cl_object kernel, cl_uint count, const cl_object *events,
                            cl_object *event) {
    const size_t one = 1;
    Call *call = record_launch(queue, kernel, 1, NULL, &one, &one);
    return settle(call, REAL(clEnqueueTask)(queue, kernel, count, events, event));
}

/* What the program does through an extension is not seen, so the record says which ones it holds. */
EXPORT void *clGetExtensionFunctionAddressForPlatform(cl_object platform, const char *name) {
    void *function = REAL(clGetExtensionFunctionAddressForPlatform)(platform, name);
    if (function) record(EXTENSION, 0, NULL, 0, PARTS(string(name)));
    return function;
}
