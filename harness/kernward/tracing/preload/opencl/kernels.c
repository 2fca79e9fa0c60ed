/* Kernels, their arguments and their launches. A call that can kill the driver is recorded before it is made. */
#include <string.h>

#include "watch.h"

enum { LONGEST_VALUE = 128 };
enum { UNREAD, VALUE, NO_VALUE, SHARED_POINTER };

static void record_kernel(cl_object kernel, cl_object program, cl_int status, Part name) {
    cl_uint count = UINT32_MAX;
    ask_into(ENTRY_clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS, &count, sizeof count);
    record(KERNEL, status, WORDS(WORD(kernel), WORD(program), count), PARTS(name));
    watch_kernel(kernel, count, NULL);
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
    watch_kernel(kernel, 0, original);
    return kernel;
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
        void *text = text_of(call);
        if (status == CL_SUCCESS) memcpy(text, value, kept);
        if (status == CL_SUCCESS || copy_carefully(text, value, kept)) call->words[3] = VALUE;
    }
    if (status == CL_SUCCESS) watch_argument(kernel, index, size, value);
    return settle_argument(call, status);
}

EXPORT cl_int clSetKernelArgSVMPointer(cl_object kernel, cl_uint index, const void *pointer) {
    Call *call = record(ARGUMENT, PENDING, WORDS(WORD(kernel), index, sizeof pointer, SHARED_POINTER),
                        PARTS({&pointer, sizeof pointer}));
    watch_argument(kernel, index, sizeof pointer, NULL);
    if (options()->guard) omit(SPECIAL_MEMORY);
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
                                     const size_t *whole, const size_t *group, EVENTS) {
    Call *call = record_launch(queue, kernel, dimensions, offset, whole, group);
    Watch *watch = begin_watch(call, queue, kernel, count, events);
    cl_int status = REAL(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offset, whole, group, count, events, event);
    return settle(call, end_watch(watch, status));
}

EXPORT cl_int clEnqueueTask(cl_object queue, cl_object kernel, EVENTS) {
    const size_t one = 1;
    Call *call = record_launch(queue, kernel, 1, NULL, &one, &one);
    Watch *watch = begin_watch(call, queue, kernel, count, events);
    return settle(call, end_watch(watch, REAL(clEnqueueTask)(queue, kernel, count, events, event)));
}

/* What the program does through an extension is not seen, so the record says which ones it holds. */
EXPORT void *clGetExtensionFunctionAddressForPlatform(cl_object platform, const char *name) {
    void *function = REAL(clGetExtensionFunctionAddressForPlatform)(platform, name);
    if (function) record(EXTENSION, 0, NULL, 0, PARTS(string(name)));
    return function;
}
