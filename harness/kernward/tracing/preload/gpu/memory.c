#define _GNU_SOURCE
#include "memory.h"

#include <search.h>
#include <stdlib.h>

/* Drivers promise ALIGNMENT, so a fenced buffer may end that much before its fence. Without fences a zone is wider. */
enum { ALIGNMENT = 256, PITCH = 512, ZONE = 1024, BATCH = 64, CHUNK = 1 << 20 };

/* Pinned memory, into which the zones of BATCH allocations are read without a wait for each. */
typedef struct Scratch {
    unsigned char (*zones)[2][ZONE];
    unsigned generation;
    struct Scratch *next;
} Scratch;

_Atomic bool read_results;
static Ranges allocations;
static Scratch *scratches[HIP + 1];
static _Atomic Address lowest = UINT64_MAX, highest;
static _Atomic unsigned contexts_ended;

static BufferName name_of(const Allocation *allocation) {
    return (BufferName){allocation->number, allocation->range.size};
}

bool find_allocation(Address address, bool or_freed, Allocation *found) {
    if (address < lowest || address > highest) return false;
    lock_ranges();
    Allocation *at = find_range(&allocations, address);
    Allocation *below = at && !at->freed ? NULL : find_range(&allocations, address - 1);
    if (below && !below->freed) at = below;
    if (at) *found = *at;
    unlock_ranges();
    if (!at || (found->freed && !or_freed)) return false;
    Address start;
    size_t size;
    /* The address may have been given out again by a call that the library does not see. */
    return !found->freed || found->mapping.size || driver(found->api)->extent(&start, &size, address);
}

static void mark(const Allocation *allocation, bool set, bool launched, bool freed) {
    lock_ranges();
    Allocation *kept = find_range(&allocations, allocation->range.start);
    if (kept) kept->set |= set, kept->launched |= launched, kept->freed |= freed;
    unlock_ranges();
}

void mark_launched(const Allocation *allocation) {
    if (!allocation->launched) mark(allocation, false, true, false);
}

static void keep(Allocation *allocation) {
    Address start = allocation->range.start, end = start + allocation->range.size;
    allocation->context = current_context(allocation->api);
    lock_ranges();
    put_range(&allocations, allocation, sizeof *allocation);
    if (start < lowest) lowest = start;
    if (end > highest) highest = end;
    unlock_ranges();
}

int allocated(Api api, int status, const Address *address, size_t size) {
    if (status || !size || !address) return status;
    if (options()->guard) omit(SPECIAL_MEMORY);
    keep(&(Allocation){{*address, size}, api, next_number()});
    return status;
}

static int lay_zones(const Allocation *allocation, Handle stream) {
    const Driver *calls = driver(allocation->api);
    Address start = allocation->range.start;
    unsigned char zone[ZONE];
    fill_zone(name_of(allocation), zone, ZONE);
    int status = allocation->before ? calls->write(start - allocation->before, zone, allocation->before, stream) : 0;
    if (!status && allocation->after)
        status = calls->write(start + allocation->range.size, zone, allocation->after, stream);
    return calls->finish(stream) ?: status;
}

static int give_back(const Allocation *allocation) {
    if (!allocation->mapping.size) return driver(allocation->api)->free(allocation->range.start - allocation->before);
    return_mapping(allocation->mapping, round_up(allocation->range.size, ALIGNMENT));
    return 0;
}

bool allocate_guarded(Api api, Address *address, size_t size, Handle stream) {
    if (!options()->guard || !address || !size || size > SIZE_MAX / 2 || is_capturing(api, stream)) return false;
    size_t padded = round_up(size, ALIGNMENT);
    Allocation made = {{0, size}, api, .mapping = take_mapping(api, padded), .guarded = true};
    if (made.mapping.size) {
        made.range.start = made.mapping.start + made.mapping.size - padded;
        made.before = made.mapping.size > padded ? ALIGNMENT : 0, made.after = padded - size;
    } else {
        if (driver(api)->allocate(&made.range.start, size + 2 * ZONE)) return release_mappings(), false;
        made.range.start += made.before = made.after = ZONE;
    }
    made.number = next_number();
    if (driver(api)->fill(made.range.start, POISON >> 32, (size + 3) / 4, OWN_STREAM) || lay_zones(&made, OWN_STREAM))
        return give_back(&made), false;
    keep(&made);
    *address = made.range.start;
    return true;
}

bool allocate_rows_guarded(Api api, Address *address, size_t *pitch, size_t width, size_t height) {
    size_t size;
    if (!pitch || __builtin_mul_overflow(round_up(width, PITCH), height, &size)) return false;
    return allocate_guarded(api, address, size, OWN_STREAM) && (*pitch = round_up(width, PITCH));
}

/* Its zones were not checked after every kernel that may have written them. */
static void check_if_unwatched(const Allocation *allocation, Handle stream) {
    if (!allocation->launched || any_unwatched())
        check_uses(allocation->api, &(Use){*allocation, .argument = NO_ARGUMENT}, 1, stream);
}

bool free_guarded(Address address, const Handle *stream, int *status) {
    Allocation found;
    if (!find_allocation(address, false, &found) || found.range.start != address) return false;
    if (found.guarded && stream && is_capturing(found.api, *stream)) return false;
    mark(&found, false, false, true);
    if (!found.guarded) return false;
    *status = stream ? driver(found.api)->finish(*stream) : driver(found.api)->finish_all();
    if (!*status) check_if_unwatched(&found, OWN_STREAM);
    *status = give_back(&found) ?: *status;
    return true;
}

typedef struct {
    Api api;
    Handle context;
    Allocation *found[BATCH];
    size_t count;
} Search;

static Search search; /* Under the lock. */

static void gather(const void *node, VISIT visit, int depth) {
    Allocation *one = *(Allocation *const *)node;
    (void)depth;
    if ((visit == postorder || visit == leaf) && search.count < BATCH && one->api == search.api &&
        (!search.context || one->context == search.context))
        search.found[search.count++] = one;
}

/* The driver frees a context's plain memory with it, but no mappings. */
void forget_allocations(Api api, Handle context) {
    Allocation gone[BATCH];
    generation++;
    contexts_ended++;
    for (size_t count = BATCH; count == BATCH;) {
        lock_ranges();
        search = (Search){api, context};
        twalk(allocations, gather);
        count = search.count;
        for (size_t i = 0; i < count; i++) gone[i] = *search.found[i], drop_range(&allocations, search.found[i]);
        unlock_ranges();
        for (size_t i = 0; i < count; i++)
            if (gone[i].mapping.size && !gone[i].freed) give_back(&gone[i]);
    }
    release_mappings();
}

void forget_freed(Range range) {
    lock_ranges();
    Allocation *cover = put_range(&allocations, &(Allocation){range}, sizeof *cover);
    if (cover) drop_range(&allocations, cover);
    unlock_ranges();
}

void correct_extent(Address address, Address *start, size_t *size) {
    Allocation found;
    if (!find_allocation(address, false, &found) || !found.guarded) return;
    if (start) *start = found.range.start;
    if (size) *size = found.range.size;
}

static Scratch *take_scratch(Api api) {
    lock_ranges();
    Scratch *scratch = scratches[api];
    if (scratch) scratches[api] = scratch->next;
    unlock_ranges();
    if (!scratch && !(scratch = calloc(1, sizeof *scratch))) return NULL;
    if (scratch->zones && scratch->generation == contexts_ended) return scratch;
    scratch->generation = contexts_ended; /* Pinned memory ends with its context. */
    size_t size = BATCH * sizeof *scratch->zones;
    if (driver(api)->allocate_pinned((void **)&scratch->zones, size, CU_MEMHOSTALLOC_PORTABLE))
        scratch->zones = malloc(size);
    return scratch->zones ? scratch : (free(scratch), NULL);
}

static void return_scratch(Api api, Scratch *scratch) {
    lock_ranges();
    scratch->next = scratches[api], scratches[api] = scratch;
    unlock_ranges();
}

static int check_batch(Api api, const Use *uses, size_t count, Handle stream, Scratch *scratch) {
    bool read[BATCH];
    for (size_t i = 0; i < count; i++) {
        const Allocation *one = &uses[i].allocation;
        Address start = one->range.start, end = start + one->range.size;
        read[i] = one->guarded && !one->freed;
        for (size_t j = 0; j < i; j++) read[i] &= uses[j].allocation.number != one->number;
        if (read[i] && one->before)
            read[i] = !driver(api)->read(scratch->zones[i][0], start - one->before, one->before, stream);
        if (read[i] && one->after) read[i] = !driver(api)->read(scratch->zones[i][1], end, one->after, stream);
    }
    int status = await(api, stream);
    for (size_t i = 0; i < count && !status; i++) {
        const Allocation *one = &uses[i].allocation;
        if (!read[i]) continue;
        bool intact =
            check_zone(name_of(one), uses[i].argument, -(int64_t)one->before, scratch->zones[i][0], one->before);
        intact &= check_zone(name_of(one), uses[i].argument, one->range.size, scratch->zones[i][1], one->after);
        if (!intact) lay_zones(one, stream);
    }
    return status;
}

int check_uses(Api api, const Use *uses, size_t count, Handle stream) {
    Scratch *scratch = count ? take_scratch(api) : NULL;
    if (!scratch) return await(api, stream);
    int status = 0;
    for (size_t done = 0; done < count && !status; done += BATCH)
        status = check_batch(api, uses + done, count - done < BATCH ? count - done : BATCH, stream, scratch);
    if (status != CUDA_ERROR_NOT_READY) return_scratch(api, scratch); /* Or else the stream is yet to write it. */
    return status;
}

bool may_touch(Transfer transfer, Address address, size_t size) {
    Allocation found;
    if (!find_allocation(address, true, &found)) return true;
    uint64_t offset = address - found.range.start;
    /* Where an allocation ends, host memory or an unseen allocation may begin. After a freed one, too. */
    bool certain = (found.guarded && !found.freed) || found.mapping.size || options()->dry_run;
    if (!certain && (offset == found.range.size || (found.freed && offset))) return true;
    if (transfer != COPY_FROM && size == found.range.size) mark(&found, true, false, false);
    return check_transfer(transfer, name_of(&found), offset, size, found.freed) || !certain;
}

void copied(Address to, Address from, size_t size, Handle stream) {
    Allocation source, target;
    if (!find_allocation(from, false, &source) || find_allocation(to, false, &target)) return;
    if (source.launched) read_results = true;
    if (!source.guarded || is_capturing(source.api, stream) || await(source.api, stream)) return;
    /* `to` may yet be device memory that the library does not know. */
    char *chunk = malloc(size < CHUNK ? size : CHUNK);
    for (size_t done = 0, step; chunk && done < size; done += step) {
        step = size - done < CHUNK ? size - done : CHUNK;
        if (!copy_carefully(chunk, (void *)(to + done), step)) break;
        check_poison(name_of(&source), from - source.range.start + done, chunk, step, source.set);
    }
    free(chunk);
    check_if_unwatched(&source, stream);
}
