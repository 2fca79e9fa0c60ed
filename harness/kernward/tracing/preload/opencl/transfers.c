/* Copies, fills and maps: each is held to its buffer, and what the host reads is searched for poison. */
#include "memory.h"

/* The buffer, or one of zeros if it is unknown. */
static Buffer checked(Transfer transfer, cl_object handle, size_t offset, size_t size) {
    Buffer buffer = {0};
    if (!find_buffer(handle, &buffer)) return buffer;
    check_transfer(transfer, (BufferName){buffer.name.number, buffer.size}, offset, size, false);
    if (buffer.whole && (transfer == COPY_TO || transfer == FILL) && size == buffer.size)
        mark_buffer(&buffer, true, false);
    return buffer;
}

static void check_box(Transfer transfer, cl_object handle, const size_t *origin, const size_t *region, size_t row,
                      size_t slice) {
    if (!origin || !region || !region[0] || !region[1] || !region[2]) return;
    row = row ?: region[0], slice = slice ?: row * region[1];
    checked(transfer, handle, origin[2] * slice + origin[1] * row + origin[0],
            (region[2] - 1) * slice + (region[1] - 1) * row + region[0]);
}

static void arrived(cl_object queue, const Buffer *buffer, bool blocking, size_t offset, const void *data,
                    size_t size) {
    if (!buffer->whole || !(blocking || (may_wait() && !REAL(clFinish)(queue)))) return;
    check_poison(buffer->name, buffer->origin + offset, data, size, buffer->set);
    if (any_unwatched() && may_wait()) check_zones(queue, buffer, NO_ARGUMENT);
}

EXPORT cl_int clEnqueueReadBuffer(cl_object queue, cl_object handle, cl_uint blocking, size_t offset, size_t size,
                                  void *host, EVENTS) {
    Buffer buffer = checked(COPY_FROM, handle, offset, size);
    cl_int status = REAL(clEnqueueReadBuffer)(queue, handle, blocking, offset, size, host, count, events, event);
    if (!status) arrived(queue, &buffer, blocking, offset, host, size);
    return status;
}

EXPORT void *clEnqueueMapBuffer(cl_object queue, cl_object handle, cl_uint blocking, cl_flags flags, size_t offset,
                                size_t size, EVENTS, cl_int *error) {
    Buffer buffer = checked(MAP, handle, offset, size);
    void *host = REAL(clEnqueueMapBuffer)(queue, handle, blocking, flags, offset, size, count, events, event, error);
    /* Hosts map a new buffer for reading too, only to fill it. */
    if (host && flags & CL_MAP_READ && (buffer.launched || !(flags & CL_MAP_WRITE)))
        arrived(queue, &buffer, blocking, offset, host, size);
    return host;
}

EXPORT cl_int clEnqueueWriteBuffer(cl_object queue, cl_object handle, cl_uint blocking, size_t offset, size_t size,
                                   const void *host, EVENTS) {
    checked(COPY_TO, handle, offset, size);
    return REAL(clEnqueueWriteBuffer)(queue, handle, blocking, offset, size, host, count, events, event);
}

EXPORT cl_int clEnqueueCopyBuffer(cl_object queue, cl_object from, cl_object to, size_t from_offset, size_t to_offset,
                                  size_t size, EVENTS) {
    checked(COPY_FROM, from, from_offset, size);
    checked(COPY_TO, to, to_offset, size);
    return REAL(clEnqueueCopyBuffer)(queue, from, to, from_offset, to_offset, size, count, events, event);
}

EXPORT cl_int clEnqueueFillBuffer(cl_object queue, cl_object handle, const void *pattern, size_t pattern_size,
                                  size_t offset, size_t size, EVENTS) {
    checked(FILL, handle, offset, size);
    return REAL(clEnqueueFillBuffer)(queue, handle, pattern, pattern_size, offset, size, count, events, event);
}

#define BOX_TRANSFER(name, transfer)                                                                             \
    EXPORT cl_int name(cl_object queue, cl_object handle, cl_uint blocking, const size_t *origin,                \
                       const size_t *host_origin, const size_t *region, size_t row, size_t slice,                \
                       size_t host_row, size_t host_slice, void *host, EVENTS) {                                 \
        check_box(transfer, handle, origin, region, row, slice);                                                 \
        return REAL(name)(queue, handle, blocking, origin, host_origin, region, row, slice, host_row,            \
                          host_slice, host, count, events, event);                                               \
    }
BOX_TRANSFER(clEnqueueReadBufferRect, COPY_FROM)
BOX_TRANSFER(clEnqueueWriteBufferRect, COPY_TO)

EXPORT cl_int clEnqueueCopyBufferRect(cl_object queue, cl_object from, cl_object to, const size_t *from_origin,
                                      const size_t *to_origin, const size_t *region, size_t from_row,
                                      size_t from_slice, size_t to_row, size_t to_slice, EVENTS) {
    check_box(COPY_FROM, from, from_origin, region, from_row, from_slice);
    check_box(COPY_TO, to, to_origin, region, to_row, to_slice);
    return REAL(clEnqueueCopyBufferRect)(queue, from, to, from_origin, to_origin, region, from_row, from_slice, to_row,
                                         to_slice, count, events, event);
}
