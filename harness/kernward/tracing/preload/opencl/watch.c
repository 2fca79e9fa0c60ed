#include "watch.h"

#include <stdlib.h>
#include <string.h>

#include "../capture.h"

enum { MOST_ARGUMENTS = 1024 };

typedef struct {
    cl_object handle; /* The value, if it has the size of a buffer. */
    uint64_t hash;
} Argument;

typedef struct {
    Range handle;
    cl_uint count;
    Argument arguments[];
} Kernel;

struct Watch {
    cl_object queue;
    bool captured;
    cl_uint count;
    Buffer buffers[]; /* By argument; of zeros for one that is no buffer. */
};

static Ranges kernels;

static bool watching(void) { return options()->guard || options()->capture; }

void watch_kernel(cl_object handle, cl_uint count, cl_object original) {
    if (!watching() || !handle || count > MOST_ARGUMENTS) return;
    lock_ranges();
    Kernel *model = find_range(&kernels, WORD(original));
    size_t size = sizeof(Kernel) + sizeof(Argument) * (model ? model->count : count);
    Kernel *kernel = calloc(size, 1);
    if (kernel) {
        kernel->count = count;
        if (model) memcpy(kernel, model, size);
        kernel->handle = (Range){WORD(handle), 1};
        put_range(&kernels, kernel, size);
    }
    unlock_ranges();
    free(kernel);
}

void watch_argument(cl_object handle, cl_uint index, size_t size, const void *value) {
    if (!watching()) return;
    Argument argument = {NULL, mix(size, value, value ? size : 0)};
    if (value && size == sizeof(cl_object)) memcpy(&argument.handle, value, size);
    lock_ranges();
    Kernel *kernel = find_range(&kernels, WORD(handle));
    if (kernel && index < kernel->count) kernel->arguments[index] = argument;
    unlock_ranges();
}

static uint64_t mix_program(uint64_t hash, cl_object kernel, cl_object device) {
    typedef cl_int (*Query)(cl_object, cl_object, cl_uint, size_t, void *, size_t *);
    cl_object program = NULL;
    char built_with[4096] = "";
    ask_into(ENTRY_clGetKernelInfo, kernel, CL_KERNEL_PROGRAM, &program, sizeof program);
    Query get = (Query)find_entry(ENTRY_clGetProgramBuildInfo);
    if (get && program) get(program, device, CL_PROGRAM_BUILD_OPTIONS, sizeof built_with - 1, built_with, NULL);
    Part source = ask(ENTRY_clGetProgramInfo, program, CL_PROGRAM_SOURCE);
    hash = source.size > 1 ? mix(hash, source.data, source.size) : mix(hash, &program, sizeof program);
    discard(source);
    return mix(hash, built_with, strlen(built_with));
}

static void take_snapshots(const Watch *watch, bool after, cl_uint count, const cl_object *events) {
    REAL(clFinish)(watch->queue);
    for (cl_uint i = 0; i < watch->count; i++) {
        const Buffer *buffer = &watch->buffers[i];
        Call *call = buffer->size ? snapshot(after, i, buffer->size) : NULL;
        if (call)
            settle(call, REAL(clEnqueueReadBuffer)(watch->queue, (cl_object)buffer->handle.start, true, 0, buffer->size,
                                                   text_of(call), count, events, NULL));
    }
}

Watch *begin_watch(const Call *launch, cl_object queue, cl_object handle, cl_uint count, const cl_object *events) {
    if (!watching() || !launch) return NULL;
    Argument arguments[MOST_ARGUMENTS];
    lock_ranges();
    Kernel *kernel = find_range(&kernels, WORD(handle));
    cl_uint given = kernel ? kernel->count : 0;
    if (kernel) memcpy(arguments, kernel->arguments, given * sizeof *arguments);
    unlock_ranges();
    Watch *watch = may_wait() ? calloc(sizeof(Watch) + given * sizeof(Buffer), 1) : NULL;
    if (!watch) return mark_unwatched(), NULL;
    watch->queue = queue, watch->count = given;
    uint64_t hash = mix(0, launch->words + 2, 8 * (launch->count - 2)), bytes = 0;
    for (cl_uint i = 0; i < given; i++) {
        Buffer *buffer = &watch->buffers[i];
        if (find_buffer(arguments[i].handle, buffer)) mark_buffer(buffer, false, true);
        hash = mix(hash, buffer->size ? &buffer->size : &arguments[i].hash, 8), bytes += buffer->size;
    }
    if (options()->capture) {
        Part name = ask(ENTRY_clGetKernelInfo, handle, CL_KERNEL_FUNCTION_NAME);
        watch->captured =
            name.data && worth_capturing(name.data, mix_program(hash, handle, (cl_object)launch->words[1]), bytes);
        discard(name);
    }
    if (watch->captured) take_snapshots(watch, false, count, events);
    return watch;
}

cl_int end_watch(Watch *watch, cl_int status) {
    if (watch && !status && options()->guard) {
        cl_int ended = REAL(clFinish)(watch->queue);
        if (ended) record(FAULT, ended, NULL, 0, NO_PARTS);
        for (cl_uint i = 0; i < watch->count && !ended; i++)
            if (watch->buffers[i].whole) check_zones(watch->queue, &watch->buffers[i], i);
    }
    if (watch && !status && watch->captured) take_snapshots(watch, true, 0, NULL), end_capture();
    free(watch);
    return status;
}
