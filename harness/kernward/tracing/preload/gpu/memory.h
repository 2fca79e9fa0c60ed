/* The program's allocations: where they lie, their guards, and the copies and fills that touch them. */
#pragma once

#include "fences.h"

typedef struct {
    Range range;
    Api api;
    uint64_t number;
    Handle context;
    Mapping mapping;        /* Of no size, unless it lies between fences. */
    uint32_t before, after; /* The bytes of its zones. */
    bool guarded, freed;
    bool set;      /* The host has written all of it. */
    bool launched; /* A kernel has been given it. */
} Allocation;

/* An allocation that a launch is given. */
typedef struct {
    Allocation allocation;
    Address address;
    unsigned argument, position; /* The latter in bytes, among the packed arguments. */
} Use;

/* An address just past a live allocation counts as its own. A freed one is found only if `or_freed`. */
bool find_allocation(Address address, bool or_freed, Allocation *found);

void mark_launched(const Allocation *allocation);

/* False leaves the allocation to the driver. */
bool allocate_guarded(Api api, Address *address, size_t size, Handle stream);
bool allocate_rows_guarded(Api api, Address *address, size_t *pitch, size_t width, size_t height);

/* Notes one that the driver has made, and returns `status`. */
int allocated(Api api, int status, const Address *address, size_t size);

/* False leaves the freeing to the driver. With a `stream`, it waits for that alone. */
bool free_guarded(Address address, const Handle *stream, int *status);

/* With NULL, those of every context. */
void forget_allocations(Api api, Handle context);

/* Addresses that go back to the system may next be the host's. */
void forget_freed(Range range);

/* Corrects the driver's answer about the extent of a guarded allocation. Either pointer may be NULL. */
void correct_extent(Address address, Address *start, size_t *size);

/* Waits for the stream, and returns its status. A zone that has changed is recorded, and laid again. */
int check_uses(Api api, const Use *uses, size_t count, Handle stream);

/* False if the transfer must be refused, because the driver does not know where the allocation ends. */
bool may_touch(Transfer transfer, Address address, size_t size);

/* After a copy that succeeded. */
void copied(Address to, Address from, size_t size, Handle stream);

/* Whether the host has read memory that a kernel was given. */
extern _Atomic bool read_results;

static inline size_t span(size_t pitch, size_t width, size_t height) {
    return height ? pitch * (height - 1) + width : 0;
}

/* Wrappers of copies and fills. `parameters` must name `to`, and `from` and `size` or else `count`. */
#define COPY_CALL(name, stream, parameters, arguments)                                                         \
    EXPORT int name parameters {                                                                               \
        if (!may_touch(COPY_FROM, from, size) || !may_touch(COPY_TO, to, size)) return CUDA_ERROR_INVALID_VALUE; \
        int status = REAL(name) arguments;                                                                     \
        if (!status) copied(to, from, size, stream);                                                           \
        return status;                                                                                         \
    }
#define COPY(name, stream) COPY_CALL(name, stream, (Address to, Address from, size_t size), (to, from, size))
#define COPY_ASYNC(name, usual) \
    COPY_CALL(name, stream ?: usual, (Address to, Address from, size_t size, Handle stream), (to, from, size, stream))

#define FILL_CALL(name, bytes, parameters, arguments) \
    EXPORT int name parameters { return may_touch(FILL, to, bytes) ? REAL(name) arguments : CUDA_ERROR_INVALID_VALUE; }
#define SET(name, type, unit) FILL_CALL(name, count * unit, (Address to, type value, size_t count), (to, value, count))
#define SET_ASYNC(name, type, unit) \
    FILL_CALL(name, count * unit, (Address to, type value, size_t count, Handle stream), (to, value, count, stream))

/* Wrappers of the other calls that both APIs have. `usual` is the stream that NULL stands for. */
#define ALLOCATE(api, name)                                                                       \
    EXPORT int name(Address *address, size_t size) {                                              \
        if (allocate_guarded(api, address, size, OWN_STREAM)) return 0;                           \
        return allocated(api, REAL(name)(address, size), address, size);                          \
    }
#define ALLOCATE_ASYNC(api, name, usual)                                                          \
    EXPORT int name(Address *address, size_t size, Handle stream) {                               \
        if (allocate_guarded(api, address, size, stream ?: usual)) return 0;                      \
        return allocated(api, REAL(name)(address, size, stream), address, size);                  \
    }
#define ALLOCATE_SPECIAL(api, name)                                                               \
    EXPORT int name(Address *address, size_t size, unsigned flags) {                              \
        return allocated(api, REAL(name)(address, size, flags), address, size);                   \
    }
#define ALLOCATE_FROM_POOL(api, name)                                                             \
    EXPORT int name(Address *address, size_t size, Handle pool, Handle stream) {                  \
        return allocated(api, REAL(name)(address, size, pool, stream), address, size);            \
    }
#define FREE(name)                                                                                \
    EXPORT int name(Address address) {                                                            \
        int status;                                                                               \
        return free_guarded(address, NULL, &status) ? status : REAL(name)(address);               \
    }
#define FREE_ASYNC(name, usual)                                                                   \
    EXPORT int name(Address address, Handle stream) {                                             \
        int status;                                                                               \
        Handle meant = stream ?: usual;                                                           \
        return free_guarded(address, &meant, &status) ? status : REAL(name)(address, stream);     \
    }
#define EXTENT(name)                                                                              \
    EXPORT int name(Address *start, size_t *size, Address address) {                              \
        int status = REAL(name)(start, size, address);                                            \
        if (!status) correct_extent(address, start, size);                                        \
        return status;                                                                            \
    }
#define SHARE(name)                                                                               \
    EXPORT int name(void *handle, Address address) {                                              \
        if (options()->guard) omit(SHARED_BETWEEN_PROCESSES);                                     \
        return REAL(name)(handle, address);                                                       \
    }
