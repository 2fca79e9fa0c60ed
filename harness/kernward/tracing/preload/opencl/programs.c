/* Programs: their making, building, compiling and linking. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "queries.h"

EXPORT cl_object clCreateProgramWithSource(cl_object context, cl_uint count, const char **strings,
                                           const size_t *lengths, cl_int *error) {
    cl_object program = REAL(clCreateProgramWithSource)(context, count, strings, lengths, error);
    if (!program) return NULL;
    Part *parts = calloc(count, sizeof(Part));
    for (cl_uint i = 0; parts && i < count; i++)
        parts[i] = (Part){strings[i], lengths && lengths[i] ? strnlen(strings[i], lengths[i]) : strlen(strings[i])};
    if (parts)
        record(SOURCE, 0, WORDS(WORD(program)), parts, count);
    else
        abandon(ENOMEM);
    free(parts);
    return program;
}

EXPORT cl_object clCreateProgramWithBinary(cl_object context, cl_uint count, const cl_object *devices,
                                           const size_t *lengths, const unsigned char **binaries,
                                           cl_int *statuses, cl_int *error) {
    enum { CL_INVALID_BINARY = -42 };
    cl_int status = CL_SUCCESS;
    cl_object program = REAL(clCreateProgramWithBinary)(context, count, devices, lengths, binaries, statuses, &status);
    if (count && (program || status == CL_INVALID_BINARY))
        record(BINARY, status, WORDS(WORD(program)), PARTS({binaries[0], lengths[0]}));
    if (error) *error = status;
    return program;
}

static cl_object opaque(cl_object program) {
    if (program) record(OPAQUE, 0, WORDS(WORD(program)), NO_PARTS);
    return program;
}

EXPORT cl_object clCreateProgramWithIL(cl_object context, const void *il, size_t length, cl_int *error) {
    return opaque(REAL(clCreateProgramWithIL)(context, il, length, error));
}

EXPORT cl_object clCreateProgramWithBuiltInKernels(cl_object context, cl_uint count, const cl_object *devices,
                                                   const char *names, cl_int *error) {
    return opaque(REAL(clCreateProgramWithBuiltInKernels)(context, count, devices, names, error));
}

/* The first of the devices that are listed, or else of those that `owner` has. */
static cl_object first_device(cl_uint count, const cl_object *devices, Entry query, cl_object owner, cl_uint what) {
    if (count && devices) return devices[0];
    Part all = ask(query, owner, what);
    cl_object device = all.size >= sizeof device ? *(const cl_object *)all.data : NULL;
    discard(all);
    return device;
}

/* `others` are a compilation's headers, with their `names`, or the inputs of a link. */
static Call *record_step(Kind kind, cl_object program, cl_object device, const char *options, cl_uint count,
                         const cl_object *others, const char **names) {
    if (!others) count = 0;
    uint64_t *words = calloc(2 + (size_t)count, sizeof *words);
    Part *parts = calloc(2 + (size_t)count, sizeof *parts);
    char *folder = getcwd(NULL, 0);
    Call *call = NULL;
    if (words && parts) {
        words[0] = WORD(program), words[1] = introduced(device);
        parts[0] = string(folder), parts[1] = string(options);
        for (cl_uint i = 0; i < count; i++)
            words[2 + i] = WORD(others[i]), parts[2 + i] = string(names ? names[i] : NULL);
        call = record(kind, kind == LINKED ? CL_SUCCESS : PENDING, words, 2 + count, parts, 2 + count);
    } else {
        abandon(ENOMEM);
    }
    free(words), free(parts), free(folder);
    return call;
}

static cl_int conclude(Call *call, cl_int status, cl_object program, cl_object device) {
    typedef cl_int (*Query)(cl_object, cl_object, cl_uint, size_t, void *, size_t *);
    if (settle(call, status) == CL_SUCCESS) return status;
    Query get = (Query)find_entry(ENTRY_clGetProgramBuildInfo);
    size_t size = 0;
    if (get && program && device) get(program, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = size ? calloc(size, 1) : NULL;
    if (log) get(program, device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    record(LOG, 0, NULL, 0, PARTS({log, size}));
    free(log);
    return status;
}

EXPORT cl_int clBuildProgram(cl_object program, cl_uint count, const cl_object *devices, const char *options,
                             void *notify, void *data) {
    cl_object device = first_device(count, devices, ENTRY_clGetProgramInfo, program, CL_PROGRAM_DEVICES);
    Call *call = record_step(BUILD, program, device, options, 0, NULL, NULL);
    return conclude(call, REAL(clBuildProgram)(program, count, devices, options, notify, data), program, device);
}

EXPORT cl_int clCompileProgram(cl_object program, cl_uint count, const cl_object *devices, const char *options,
                               cl_uint header_count, const cl_object *headers, const char **names, void *notify,
                               void *data) {
    cl_object device = first_device(count, devices, ENTRY_clGetProgramInfo, program, CL_PROGRAM_DEVICES);
    Call *call = record_step(COMPILE, program, device, options, header_count, headers, names);
    cl_int status =
        REAL(clCompileProgram)(program, count, devices, options, header_count, headers, names, notify, data);
    return conclude(call, status, program, device);
}

EXPORT cl_object clLinkProgram(cl_object context, cl_uint count, const cl_object *devices, const char *options,
                               cl_uint input_count, const cl_object *inputs, void *notify, void *data,
                               cl_int *error) {
    cl_object device = first_device(count, devices, ENTRY_clGetContextInfo, context, CL_CONTEXT_DEVICES);
    Call *call = record_step(LINK, NULL, device, options, input_count, inputs, NULL);
    cl_int status = CL_SUCCESS;
    cl_object program =
        REAL(clLinkProgram)(context, count, devices, options, input_count, inputs, notify, data, &status);
    conclude(call, status, program, device);
    /* A call of its own, since during the link the handle may still have been another program's. */
    if (program) record_step(LINKED, program, device, options, input_count, inputs, NULL);
    if (error) *error = status;
    return program;
}
