/* Device memory, which is the host's: copies and fills really happen, and new memory holds zeros. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>

#include "stand_in.h"

enum { PAGE = 4096, PITCH = 256 };
typedef enum { ON_DEVICE, PINNED, MANAGED } Place;

typedef struct {
    Range range;
    Place place;
} Block;

typedef struct {
    Range handle;
    void *memory;
    size_t size;
} Variable;

typedef struct {
    int memoryType, device;
    void *devicePointer, *hostPointer;
    int isManaged;
    unsigned allocationFlags;
} hipPointerAttribute_t;

static Ranges blocks, variables;
static _Atomic size_t taken;

/* A page lies between any two, and no address is given out twice, so that a stale pointer stays one. */
static int allocate(void **address, size_t size, Place place) {
    if (!address) return fail(hipErrorInvalidValue);
    *address = NULL;
    if (!size) return 0;
    if (size > MEMORY || taken + size > MEMORY) return fail(hipErrorOutOfMemory);
    void *start = mmap(NULL, size + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) return fail(hipErrorOutOfMemory);
    lock_ranges();
    put_range(&blocks, &(Block){{WORD(start), size}, place}, sizeof(Block));
    taken += size;
    unlock_ranges();
    return *address = start, 0;
}

static int release(void *address) {
    lock_ranges();
    Block *block = find_range(&blocks, WORD(address));
    size_t size = block && block->range.start == WORD(address) ? block->range.size : 0;
    taken -= size;
    if (size) drop_range(&blocks, block);
    unlock_ranges();
    if (size) mmap(address, size + PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
    return size || !address ? 0 : fail(hipErrorInvalidValue);
}

#define ALLOCATES(name, place) \
    EXPORT int name(void **address, size_t size) { return allocate(address, size, place); }
ALLOCATES(hipMalloc, ON_DEVICE) ALLOCATES(hipMallocAsync, ON_DEVICE) ALLOCATES(hipMallocFromPoolAsync, ON_DEVICE)
ALLOCATES(hipExtMallocWithFlags, ON_DEVICE) ALLOCATES(hipMallocManaged, MANAGED) ALLOCATES(hipHostMalloc, PINNED)
ALLOCATES(hipHostAlloc, PINNED) ALLOCATES(hipMallocHost, PINNED) ALLOCATES(hipMemAllocHost, PINNED)

#define FREES(name) \
    EXPORT int name(void *address) { return release(address); }
FREES(hipFree) FREES(hipFreeAsync) FREES(hipHostFree) FREES(hipFreeHost)

EXPORT int hipMallocPitch(void **address, size_t *pitch, size_t width, size_t height) {
    return ANSWER(pitch, round_up(width, PITCH)) ?: allocate(address, *pitch * height, ON_DEVICE);
}

EXPORT int hipMemGetInfo(size_t *available, size_t *total) {
    return ANSWER(available, MEMORY - taken) ?: ANSWER(total, MEMORY);
}

EXPORT int hipHostGetDevicePointer(void **device, void *host) { return ANSWER(device, host); }

/* It leaves hipGetLastError alone, since the tracing library asks it too. */
EXPORT int hipMemGetAddressRange(Address *start, size_t *size, Address address) {
    Block block;
    if (!copy_range(&blocks, address, &block, sizeof block)) return hipErrorNotFound;
    if (start) *start = block.range.start;
    if (size) *size = block.range.size;
    return 0;
}

EXPORT int hipMemPtrGetInfo(Address address, size_t *size) { return hipMemGetAddressRange(NULL, size, address); }

/* HIP 5 numbers host and device memory 0 and 1, and HIP 6 from 1. The name that a program links tells them apart. */
static bool is_hip_5(void) {
    void *library = dlopen("libamdhip64.so.5", RTLD_LAZY | RTLD_NOLOAD);
    return library && !dlclose(library);
}

EXPORT int hipPointerGetAttributes(hipPointerAttribute_t *attributes, void *address) {
    Block block;
    if (!attributes || !copy_range(&blocks, WORD(address), &block, sizeof block)) return fail(hipErrorInvalidValue);
    int type = (block.place != PINNED) + !is_hip_5();
    *attributes =
        (hipPointerAttribute_t){type, 0, address, block.place == ON_DEVICE ? NULL : address, block.place == MANAGED};
    return 0;
}

static int copy_rows(char *to, size_t to_pitch, const char *from, size_t from_pitch, size_t width, size_t height) {
    if (width && height && (!to || !from)) return fail(hipErrorInvalidValue);
    for (size_t row = 0; width && row < height; row++) memmove(to + row * to_pitch, from + row * from_pitch, width);
    return 0;
}

static int fill_rows(char *to, size_t pitch, uint32_t value, size_t unit, size_t width, size_t height) {
    if (width && height && !to) return fail(hipErrorInvalidValue);
    for (size_t row = 0; width && row < height; row++, to += pitch) {
        if (unit == 1) memset(to, value, width);
        for (size_t i = 0; unit > 1 && i < width; i++) memcpy(to + i * unit, &value, unit);
    }
    return 0;
}

#define MOVES(name) \
    EXPORT int name(void *to, const void *from, size_t size) { return copy_rows(to, 0, from, 0, size, 1); }
MOVES(hipMemcpy) MOVES(hipMemcpy_spt) MOVES(hipMemcpyAsync) MOVES(hipMemcpyAsync_spt) MOVES(hipMemcpyWithStream)
MOVES(hipMemcpyHtoD) MOVES(hipMemcpyDtoH) MOVES(hipMemcpyDtoD) MOVES(hipMemcpyHtoDAsync) MOVES(hipMemcpyDtoHAsync)
MOVES(hipMemcpyDtoDAsync)

#define FILLS(name, unit) \
    EXPORT int name(void *to, uint32_t value, size_t count) { return fill_rows(to, 0, value, unit, count, 1); }
FILLS(hipMemset, 1) FILLS(hipMemset_spt, 1) FILLS(hipMemsetAsync, 1) FILLS(hipMemsetAsync_spt, 1) FILLS(hipMemsetD8, 1)
FILLS(hipMemsetD8Async, 1) FILLS(hipMemsetD16, 2) FILLS(hipMemsetD16Async, 2) FILLS(hipMemsetD32, 4)
FILLS(hipMemsetD32Async, 4)

#define ROW_CALLS(suffix)                                                                                            \
    EXPORT int hipMemcpy2D##suffix(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,     \
                                   size_t height) {                                                                  \
        return copy_rows(to, to_pitch, from, from_pitch, width, height);                                             \
    }                                                                                                                \
    EXPORT int hipMemset2D##suffix(void *to, size_t pitch, int value, size_t width, size_t height) {                 \
        return fill_rows(to, pitch, value, 1, width, height);                                                        \
    }
ROW_CALLS() ROW_CALLS(Async)

SUCCEEDS(hipHostRegister) SUCCEEDS(hipHostUnregister) SUCCEEDS(hipMemPrefetchAsync) SUCCEEDS(hipMemAdvise)

/* A `__device__` or `__constant__` variable starts as zeros, whatever its initialiser. */
EXPORT void __hipRegisterVar(Handle module, void *symbol, char *host_name, char *name, int external, size_t size) {
    Variable variable = {{WORD(symbol), 1}, NULL, size};
    (void)module, (void)host_name, (void)name, (void)external;
    allocate(&variable.memory, size, ON_DEVICE);
    lock_ranges();
    put_range(&variables, &variable, sizeof variable);
    unlock_ranges();
}

EXPORT void __hipRegisterManagedVar(Handle module, void **address, void *first, const char *name, size_t size) {
    (void)module, (void)name;
    if (!allocate(address, size, MANAGED) && size) memcpy(*address, first, size);
}

/* NULL unless the variable has `size` bytes from `offset` on. */
static char *within(const void *symbol, size_t offset, size_t size) {
    Variable found = {{0}};
    copy_range(&variables, WORD(symbol), &found, sizeof found);
    return found.memory && offset <= found.size && size <= found.size - offset ? (char *)found.memory + offset : NULL;
}

EXPORT int hipGetSymbolAddress(void **address, const void *symbol) {
    return ANSWER(address, within(symbol, 0, 0)) ?: *address ? 0 : fail(hipErrorInvalidSymbol);
}

EXPORT int hipGetSymbolSize(size_t *size, const void *symbol) {
    Variable found;
    return copy_range(&variables, WORD(symbol), &found, sizeof found) ? ANSWER(size, found.size)
                                                                      : fail(hipErrorInvalidSymbol);
}

#define SYMBOL_COPIES(suffix)                                                                                  \
    EXPORT int hipMemcpyToSymbol##suffix(const void *symbol, const void *from, size_t size, size_t offset) {   \
        return copy_rows(within(symbol, offset, size), 0, from, 0, size, 1);                                   \
    }                                                                                                          \
    EXPORT int hipMemcpyFromSymbol##suffix(void *to, const void *symbol, size_t size, size_t offset) {         \
        return copy_rows(to, 0, within(symbol, offset, size), 0, size, 1);                                     \
    }
SYMBOL_COPIES() SYMBOL_COPIES(Async)
