#include <stdlib.h>

#include "memory.h"

/* A mapping rests until so many others have been returned, so that a stale pointer still points at freed memory. */
enum { REST = 8, FIRST_HIP_THAT_MAPS = 60100000 };

typedef struct Spare {
    Mapping mapping;
    uint64_t turn;
    struct Spare *next;
} Spare;

static Spare *spares, **last_spare = &spares;
static uint64_t turn;
/* Bytes in spare mappings, and bytes by which those in use exceed their buffers. Each may take `allowance`. */
static _Atomic size_t kept, wasted, allowance;

static void unmap(Mapping mapping) {
    forget_freed((Range){mapping.start, mapping.size});
    driver(mapping.api)->unmap(mapping.start, mapping.size);
    driver(mapping.api)->unreserve(mapping.start - mapping.granule, mapping.size + 2 * mapping.granule);
}

/* The oldest that is like `wanted` and has rested, or with NULL the oldest of all. */
static Mapping take_spare(const Mapping *wanted) {
    Mapping found = {0};
    lock_ranges();
    for (Spare **link = &spares, *spare; (spare = *link); link = &spare->next) {
        const Mapping *held = &spare->mapping;
        if (wanted && (held->size != wanted->size || held->device != wanted->device || held->api != wanted->api ||
                       turn - spare->turn < REST))
            continue;
        found = *held, kept -= found.size;
        if (!(*link = spare->next)) last_spare = link;
        free(spare);
        break;
    }
    unlock_ranges();
    return found;
}

static void keep_at_most(size_t bytes) {
    for (Mapping oldest; kept > bytes && (oldest = take_spare(NULL)).size;) unmap(oldest);
}

void release_mappings(void) { keep_at_most(0); }

/* Plain memory is open to every peer that the program enables, so this is opened to all that could be. */
static int allow_access(Mapping mapping) {
    const Driver *calls = driver(mapping.api);
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, mapping.device}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    int status = calls->allow(mapping.start, mapping.size, &access, 1), count = 0;
    calls->device_count(&count);
    for (int peer = 0, reaches = 0; !status && peer < count; peer++) {
        access.location.id = peer;
        if (peer != mapping.device && !calls->can_reach(&reaches, peer, mapping.device) && reaches)
            calls->allow(mapping.start, mapping.size, &access, 1);
    }
    return status;
}

static bool map_anew(Mapping *mapping, const CUmemAllocationProp *properties) {
    const Driver *calls = driver(mapping->api);
    Address reserved;
    uint64_t memory;
    if (calls->create(&memory, mapping->size, properties, 0)) return false;
    bool mapped = !calls->reserve(&reserved, mapping->size + 2 * mapping->granule, 0, 0, 0);
    if (mapped) {
        mapping->start = reserved + mapping->granule;
        mapped = !calls->map(mapping->start, mapping->size, 0, memory, 0) && !allow_access(*mapping);
        if (!mapped) unmap(*mapping);
    }
    calls->release(memory); /* It lasts until it is unmapped. */
    return mapped;
}

Mapping take_mapping(Api api, size_t size) {
    const Driver *calls = driver(api);
    const Mapping none = {0};
    Mapping mapping = {api};
    int version = 0;
    if (api == HIP && (calls->version(&version) || version < FIRST_HIP_THAT_MAPS)) return none;
    if (calls->device(&mapping.device)) return none;
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, 0, {CU_MEM_LOCATION_TYPE_DEVICE, mapping.device}};
    if (calls->granule(&mapping.granule, &properties, 0) || !mapping.granule) return none;
    size_t memory = 0;
    if (!allowance && !calls->device_memory(&memory, mapping.device)) allowance = memory / 8;
    mapping.size = round_up(size, mapping.granule);
    if (wasted + mapping.size - size > allowance) return none;
    Mapping spare = take_spare(&mapping);
    if (!spare.size && !map_anew(&mapping, &properties) && (release_mappings(), !map_anew(&mapping, &properties)))
        return none;
    wasted += mapping.size - size;
    return spare.size ? spare : mapping;
}

void return_mapping(Mapping mapping, size_t size) {
    wasted -= mapping.size - size;
    Spare *spare = malloc(sizeof *spare);
    if (!spare) return unmap(mapping);
    lock_ranges();
    *spare = (Spare){mapping, ++turn, NULL};
    *last_spare = spare, last_spare = &spare->next, kept += mapping.size;
    unlock_ranges();
    keep_at_most(allowance);
}
