/* What an argument can be a handle of, besides buffers: images, samplers and pipes; and the owners of all four. */
#include "memory.h"

static cl_object made_plain(Kind kind, cl_object object) {
    if (object) record(kind, 0, WORDS(WORD(object), 0, 0, 0, 0, next_number()), NO_PARTS);
    return object;
}

/* Before the call: once it is released, another thread may be given the same handle. */
static cl_object counted(Kind kind, cl_object object) {
    record(kind, 0, WORDS(WORD(object)), NO_PARTS);
    return object;
}

EXPORT cl_object clCreateImage(cl_object context, cl_flags flags, const void *format, const void *shape,
                               void *host, cl_int *error) {
    return made_plain(IMAGE, REAL(clCreateImage)(context, flags, format, shape, host, error));
}

EXPORT cl_object clCreateImageWithProperties(cl_object context, const void *properties, cl_flags flags,
                                             const void *format, const void *shape, void *host, cl_int *error) {
    return made_plain(IMAGE,
                      REAL(clCreateImageWithProperties)(context, properties, flags, format, shape, host, error));
}

EXPORT cl_object clCreateImage2D(cl_object context, cl_flags flags, const void *format, size_t width,
                                 size_t height, size_t row, void *host, cl_int *error) {
    return made_plain(IMAGE, REAL(clCreateImage2D)(context, flags, format, width, height, row, host, error));
}

EXPORT cl_object clCreateImage3D(cl_object context, cl_flags flags, const void *format, size_t width,
                                 size_t height, size_t depth, size_t row, size_t slice, void *host, cl_int *error) {
    return made_plain(IMAGE,
                      REAL(clCreateImage3D)(context, flags, format, width, height, depth, row, slice, host, error));
}

EXPORT cl_object clCreatePipe(cl_object context, cl_flags flags, cl_uint size, cl_uint count,
                              const void *properties, cl_int *error) {
    return made_plain(PIPE, REAL(clCreatePipe)(context, flags, size, count, properties, error));
}

EXPORT cl_object clCreateSampler(cl_object context, cl_uint normalized, cl_uint addressing, cl_uint filter,
                                 cl_int *error) {
    return made_plain(SAMPLER, REAL(clCreateSampler)(context, normalized, addressing, filter, error));
}

EXPORT cl_object clCreateSamplerWithProperties(cl_object context, const void *properties, cl_int *error) {
    return made_plain(SAMPLER, REAL(clCreateSamplerWithProperties)(context, properties, error));
}

EXPORT cl_int clRetainMemObject(cl_object object) {
    add_owner(object);
    return REAL(clRetainMemObject)(counted(RETAIN, object));
}

EXPORT cl_int clReleaseMemObject(cl_object object) { return release_memory(counted(RELEASE, object)); }

EXPORT cl_int clRetainSampler(cl_object object) { return REAL(clRetainSampler)(counted(RETAIN, object)); }

EXPORT cl_int clReleaseSampler(cl_object object) { return REAL(clReleaseSampler)(counted(RELEASE, object)); }
