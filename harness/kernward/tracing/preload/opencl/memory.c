#include "memory.h"

#include <string.h>

enum {
    DEVICE_ACCESS = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY,
    HOST_ACCESS = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS,
    PLACEMENT = CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR,
};

static Ranges buffers;
static _Atomic int unset_events;

bool find_buffer(cl_object handle, Buffer *buffer) {
    return copy_range(&buffers, WORD(handle), buffer, sizeof *buffer);
}

void mark_buffer(const Buffer *buffer, bool set, bool launched) {
    lock_ranges();
    Buffer *kept = find_range(&buffers, buffer->parent ? WORD(buffer->parent) : buffer->handle.start);
    if (kept) kept->set |= set && !buffer->parent, kept->launched |= launched;
    kept = find_range(&buffers, buffer->handle.start);
    if (kept) kept->set |= set, kept->launched |= launched;
    unlock_ranges();
}

void add_owner(cl_object handle) {
    lock_ranges();
    Buffer *kept = find_range(&buffers, WORD(handle));
    if (kept) kept->owners++;
    unlock_ranges();
}

/* A sub-buffer owns its parent, as it does in the driver. The whole goes last. */
static cl_int remove_owner(cl_object handle, bool in_driver) {
    Buffer gone = {0};
    lock_ranges();
    Buffer *kept = find_range(&buffers, WORD(handle));
    if (kept && !--kept->owners) gone = *kept, drop_range(&buffers, kept);
    unlock_ranges();
    cl_int status = in_driver ? REAL(clReleaseMemObject)(handle) : CL_SUCCESS;
    if (gone.parent) remove_owner(gone.parent, gone.whole);
    else if (gone.whole) REAL(clReleaseMemObject)(gone.whole);
    return status;
}

cl_int release_memory(cl_object handle) { return remove_owner(handle, true); }

static cl_object made(cl_object handle, Buffer buffer) {
    if (!handle) return NULL;
    buffer.handle = (Range){WORD(handle), 1}, buffer.owners = 1;
    record(BUFFER, 0,
           WORDS(WORD(handle), buffer.flags, buffer.size, WORD(buffer.parent), buffer.origin, buffer.name.number),
           NO_PARTS);
    lock_ranges();
    put_range(&buffers, &buffer, sizeof buffer);
    unlock_ranges();
    return handle;
}

static cl_int write_now(cl_object queue, cl_object whole, size_t offset, size_t size, const void *data) {
    return REAL(clEnqueueWriteBuffer)(queue, whole, true, offset, size, data, 0, NULL, NULL);
}

static cl_int lay_zones(cl_object queue, const Buffer *buffer) {
    unsigned char zone[ZONE];
    fill_zone(buffer->name, zone, ZONE);
    return write_now(queue, buffer->whole, 0, ZONE, zone)
               ?: write_now(queue, buffer->whole, ZONE + buffer->name.size, ZONE, zone);
}

void check_zones(cl_object queue, const Buffer *buffer, unsigned argument) {
    const int64_t starts[] = {-ZONE, buffer->name.size};
    unsigned char zone[ZONE];
    bool intact = true;
    for (int side = 0; side < 2; side++)
        if (!REAL(clEnqueueReadBuffer)(queue, buffer->whole, true, ZONE + starts[side], ZONE, zone, 0, NULL, NULL))
            intact &= check_zone(buffer->name, argument, starts[side], zone, ZONE);
    if (!intact) lay_zones(queue, buffer);
}

/* Through a queue: NVIDIA's driver keeps a buffer made from host memory apart from its sub-buffers. */
static bool prepare(cl_object context, cl_object device, const Buffer *buffer, const void *host) {
    cl_object queue = REAL(clCreateCommandQueue)(context, device, 0, NULL), whole = buffer->whole;
    if (!queue) return false;
    size_t padded = round_up(buffer->size, sizeof POISON);
    cl_int status = host ? write_now(queue, whole, ZONE, buffer->size, host)
                         : REAL(clEnqueueFillBuffer)(queue, whole, &POISON, sizeof POISON, ZONE, padded, 0, NULL, NULL);
    status = status ?: lay_zones(queue, buffer);
    REAL(clReleaseCommandQueue)(queue);
    return !status;
}

static cl_object unguarded(Omission why) {
    omit(why);
    return NULL;
}

/* NULL leaves the call to the driver, which also says what is wrong with a malformed one. */
static cl_object guarded(cl_object context, Buffer *buffer, void *host, cl_int *error) {
    cl_flags flags = buffer->flags;
    if (!options()->guard || !context || !buffer->size || buffer->size > SIZE_MAX / 2) return NULL;
    if (flags & CL_MEM_USE_HOST_PTR) return unguarded(HOST_MEMORY);
    if (flags & ~(cl_flags)(DEVICE_ACCESS | HOST_ACCESS | PLACEMENT)) return unguarded(SPECIAL_MEMORY);
    if (!host != !(flags & CL_MEM_COPY_HOST_PTR)) return NULL;
    cl_object device = NULL, inner = NULL;
    cl_uint bits = 0;
    ask_into(ENTRY_clGetContextInfo, context, CL_CONTEXT_DEVICES, &device, sizeof device);
    ask_into(ENTRY_clGetDeviceInfo, device, CL_DEVICE_MEM_BASE_ADDR_ALIGN, &bits, sizeof bits);
    if (!bits) return unguarded(SEVERAL_DEVICES);
    const size_t region[] = {ZONE, buffer->size};
    buffer->whole = REAL(clCreateBuffer)(context, CL_MEM_READ_WRITE | (flags & CL_MEM_ALLOC_HOST_PTR),
                                         buffer->size + 2 * ZONE, NULL, NULL);
    if (buffer->whole && prepare(context, device, buffer, host))
        inner = REAL(clCreateSubBuffer)(buffer->whole, flags & ~PLACEMENT, CL_BUFFER_CREATE_TYPE_REGION, region, error);
    if (inner) return inner;
    if (buffer->whole) REAL(clReleaseMemObject)(buffer->whole);
    buffer->whole = NULL;
    return unguarded(NO_ROOM);
}

static Buffer described(cl_flags flags, size_t size, const void *host) {
    return (Buffer){.name = {next_number(), size}, .size = size, .flags = flags, .set = host};
}

EXPORT cl_object clCreateBuffer(cl_object context, cl_flags flags, size_t size, void *host, cl_int *error) {
    Buffer buffer = described(flags, size, host);
    cl_object handle =
        guarded(context, &buffer, host, error) ?: REAL(clCreateBuffer)(context, flags, size, host, error);
    return made(handle, buffer);
}

EXPORT cl_object clCreateBufferWithProperties(cl_object context, const uint64_t *properties, cl_flags flags,
                                              size_t size, void *host, cl_int *error) {
    Buffer buffer = described(flags, size, host);
    bool special = properties && *properties;
    if (special && options()->guard) omit(SPECIAL_MEMORY);
    cl_object handle = special ? NULL : guarded(context, &buffer, host, error);
    return made(handle ?: REAL(clCreateBufferWithProperties)(context, properties, flags, size, host, error), buffer);
}

static bool widens(cl_flags flags, cl_flags parent) {
    cl_flags device = flags & DEVICE_ACCESS, host = flags & HOST_ACCESS & ~CL_MEM_HOST_NO_ACCESS;
    return (device && parent & (CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY) && !(device & parent)) ||
           (host && parent & HOST_ACCESS && !(host & parent));
}

static cl_flags inherited(cl_flags flags, cl_flags parent) {
    return flags | (flags & DEVICE_ACCESS ? 0 : parent & DEVICE_ACCESS) |
           (flags & HOST_ACCESS ? 0 : parent & HOST_ACCESS);
}

/* A sub-buffer cannot have its own, so one of a guarded buffer is made from the whole, under the driver's rules. */
static cl_object within(const Buffer *outer, cl_flags flags, cl_uint type, const size_t *region, cl_int *error) {
    if (!region || region[0] > outer->size || region[1] > outer->size - region[0] || widens(flags, outer->flags)) {
        if (error) *error = CL_INVALID_VALUE;
        return NULL;
    }
    const size_t moved[] = {ZONE + region[0], region[1]};
    cl_object handle = REAL(clCreateSubBuffer)(outer->whole, inherited(flags, outer->flags), type, moved, error);
    if (handle) REAL(clRetainMemObject)((cl_object)outer->handle.start);
    return handle;
}

EXPORT cl_object clCreateSubBuffer(cl_object parent, cl_flags flags, cl_uint type, const size_t *region,
                                   cl_int *error) {
    Buffer outer = {0};
    find_buffer(parent, &outer);
    cl_object handle = outer.whole && !outer.parent ? within(&outer, flags, type, region, error)
                                                    : REAL(clCreateSubBuffer)(parent, flags, type, region, error);
    if (!handle) return NULL;
    add_owner(parent);
    if (!outer.name.number) outer.name = (BufferName){next_number(), region[0] + region[1]};
    outer.flags = inherited(flags, outer.flags) | (outer.flags & PLACEMENT);
    outer.parent = parent, outer.origin = region[0], outer.size = region[1];
    return made(handle, outer);
}

EXPORT cl_int clGetMemObjectInfo(cl_object handle, cl_uint what, size_t room, void *answer, size_t *size) {
    cl_int status = REAL(clGetMemObjectInfo)(handle, what, room, answer, size);
    Buffer buffer;
    if (status || !answer || !find_buffer(handle, &buffer) || !buffer.whole) return status;
    if (what == CL_MEM_FLAGS && buffer.flags) memcpy(answer, &buffer.flags, sizeof buffer.flags);
    if (what == CL_MEM_OFFSET) memcpy(answer, &buffer.origin, sizeof buffer.origin);
    if (what == CL_MEM_ASSOCIATED_MEMOBJECT) memcpy(answer, &buffer.parent, sizeof buffer.parent);
    return status;
}

bool may_wait(void) {
    if (!unset_events) return true;
    omit(NOT_AWAITED);
    return false;
}

EXPORT cl_object clCreateUserEvent(cl_object context, cl_int *error) {
    cl_object event = REAL(clCreateUserEvent)(context, error);
    unset_events += event != NULL;
    return event;
}

EXPORT cl_int clSetUserEventStatus(cl_object event, cl_int state) {
    cl_int status = REAL(clSetUserEventStatus)(event, state);
    unset_events -= !status;
    return status;
}
