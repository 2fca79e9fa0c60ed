/* What an argument can be a handle of: buffers, images, samplers and pipes. */
#include "loader.h"
#include "record.h"

static cl_object made(Kind kind, cl_object object, cl_flags flags, size_t size, cl_object parent, size_t origin) {
    if (object) record(kind, 0, WORDS(WORD(object), flags, size, WORD(parent), origin), NO_PARTS);
    return object;
}

static cl_object made_plain(Kind kind, cl_object object) { return made(kind, object, 0, 0, NULL, 0); }

/* Before the call: once it is released, another thread may be given the same handle. */
static cl_object counted(Kind kind, cl_object object) {
    record(kind, 0, WORDS(WORD(object)), NO_PARTS);
    return object;
}

EXPORT cl_object clCreateBuffer(cl_object context, cl_flags flags, size_t size, void *host, cl_int *error) {
    return made(BUFFER, REAL(clCreateBuffer)(context, flags, size, host, error), flags, size, NULL, 0);
}

EXPORT cl_object clCreateBufferWithProperties(cl_object context, const void *properties, cl_flags flags,
                                              size_t size, void *host, cl_int *error) {
    cl_object buffer = REAL(clCreateBufferWithProperties)(context, properties, flags, size, host, error);
    return made(BUFFER, buffer, flags, size, NULL, 0);
}

EXPORT cl_object clCreateSubBuffer(cl_object parent, cl_flags flags, cl_uint type, const size_t *region,
                                   cl_int *error) {
    cl_object buffer = REAL(clCreateSubBuffer)(parent, flags, type, region, error);
    return buffer ? made(BUFFER, buffer, flags, region[1], parent, region[0]) : NULL;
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

EXPORT cl_int clRetainMemObject(cl_object object) { return REAL(clRetainMemObject)(counted(RETAIN, object)); }

EXPORT cl_int clReleaseMemObject(cl_object object) { return REAL(clReleaseMemObject)(counted(RELEASE, object)); }

EXPORT cl_int clRetainSampler(cl_object object) { return REAL(clRetainSampler)(counted(RETAIN, object)); }

EXPORT cl_int clReleaseSampler(cl_object object) { return REAL(clReleaseSampler)(counted(RELEASE, object)); }
