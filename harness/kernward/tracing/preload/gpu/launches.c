#include "launches.h"

#include <stdlib.h>
#include <string.h>

#include "../capture.h"

enum { MOST_BYTES = 1 << 16, MOST_USES = 512, HEAD_WORDS = 10, USE_WORDS = 4 };
typedef enum { UNREAD, BY_ARRAY, BY_BUFFER } Passing;
enum { IN_ITEMS = 1, AFTER_RESULTS = 2 };

/* A runtime may call one of its entry points from another. */
static __thread unsigned depth;

static Part buffer_in(void **extra) {
    Part buffer = {0};
    for (; WORD(*extra) == CU_LAUNCH_PARAM_BUFFER_POINTER || WORD(*extra) == CU_LAUNCH_PARAM_BUFFER_SIZE; extra += 2) {
        if (WORD(*extra) == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer.data = extra[1];
        /* HIP never reads the size, so some hosts get away with an int. */
        else if (extra[1]) buffer.size = *(const uint32_t *)extra[1];
    }
    return buffer.data ? buffer : (Part){0};
}

/* The call is recorded first, since an array that is too short ends the process here. */
static Part record_arguments(const Launch *launch, const Function *function) {
    Part buffer = !launch->values && launch->extra ? buffer_in(launch->extra) : (Part){0};
    for (int i = 0; launch->values && i < function->count; i++)
        if (function->slots[i].offset + function->slots[i].size > buffer.size)
            buffer.size = function->slots[i].offset + function->slots[i].size;
    Passing passing = !launch->values ? BY_BUFFER : function->count < 0 ? UNREAD : BY_ARRAY;
    if (buffer.size > MOST_BYTES) passing = UNREAD, buffer.size = 0;
    if (passing == UNREAD) mark_unwatched();
    Call *call = record(PACKED, PENDING, WORDS(WORD(launch->function), passing), PARTS({NULL, buffer.size}));
    if (!call) return (Part){0};
    char *packed = text_of(call);
    if (passing == BY_BUFFER && buffer.size) memcpy(packed, buffer.data, buffer.size);
    for (int i = 0; passing == BY_ARRAY && i < function->count; i++)
        if (launch->values[i]) memcpy(packed + function->slots[i].offset, launch->values[i], function->slots[i].size);
    settle(call, 0);
    return (Part){packed, buffer.size};
}

/* A struct may hold pointers too, but also stale bytes, so only a whole argument can point at freed memory. */
static void find_uses(Launch *launch, Part packed, Slot slot, unsigned argument) {
    for (size_t at = slot.offset; at + 8 <= slot.offset + slot.size && at + 8 <= packed.size; at += 8) {
        Use use = {.argument = argument, .position = at};
        memcpy(&use.address, (const char *)packed.data + at, 8);
        if (launch->count == MOST_USES || !find_allocation(use.address, slot.size == 8, &use.allocation)) continue;
        if (launch->count % 8 == 0) {
            Use *more = realloc(launch->uses, (launch->count + 8) * sizeof use);
            if (!more) return;
            launch->uses = more;
        }
        launch->uses[launch->count++] = use;
        mark_launched(&use.allocation);
    }
}

static Call *record_launch(const Launch *launch) {
    uint64_t words[HEAD_WORDS + USE_WORDS * launch->count];
    const uint64_t head[HEAD_WORDS] = {
        WORD(launch->function),
        current_device(launch->api),
        launch->in_items * IN_ITEMS | read_results * AFTER_RESULTS,
        launch->grid.x,
        launch->grid.y,
        launch->grid.z,
        launch->block.x,
        launch->block.y,
        launch->block.z,
        launch->shared,
    };
    memcpy(words, head, sizeof head);
    for (size_t i = 0; i < launch->count; i++) {
        const Use *use = &launch->uses[i];
        const Allocation *one = &use->allocation;
        const uint64_t place = (uint64_t)one->freed << 32 | use->argument << 16 | use->position;
        const uint64_t told[USE_WORDS] = {place, one->number, one->range.size, use->address - one->range.start};
        memcpy(words + HEAD_WORDS + USE_WORDS * i, told, sizeof told);
    }
    return record(DISPATCH, PENDING, words, sizeof words / sizeof *words, NO_PARTS);
}

static size_t bytes_from(const Use *use) {
    return use->allocation.freed ? 0 : use->allocation.range.start + use->allocation.range.size - use->address;
}

static void take_snapshots(const Launch *launch, bool after) {
    const Driver *calls = driver(launch->api);
    for (const Use *use = launch->uses; use < launch->uses + launch->count; use++) {
        Call *call = bytes_from(use) ? snapshot(after, use->argument, bytes_from(use)) : NULL;
        if (!call) continue;
        int status = calls->read(text_of(call), use->address, bytes_from(use), launch->stream);
        settle(call, recorded(launch->api, calls->finish(launch->stream) ?: status));
    }
}

/* Launches that differ only in where their buffers lie are the same. */
static bool is_distinct(const Launch *launch, const Function *function, Part packed) {
    uint64_t hash = mix(WORD(function->module), launch->call->words + 3, 8 * (HEAD_WORDS - 3)), bytes = 0;
    size_t at = 0;
    for (const Use *use = launch->uses; use < launch->uses + launch->count && use->position >= at; use++) {
        hash = mix(hash, (const char *)packed.data + at, use->position - at) + bytes_from(use);
        at = use->position + 8, bytes += bytes_from(use);
    }
    hash = mix(hash, (const char *)packed.data + at, packed.size - at);
    return worth_capturing(function->name ?: "", hash, bytes);
}

void begin_launch(Launch *launch) {
    if (!launch->together && depth++) return;
    Function function = described(launch->api, launch->function);
    Part packed = record_arguments(launch, &function);
    for (int i = 0; i < function.count; i++) find_uses(launch, packed, function.slots[i], i);
    if (function.count < 0) find_uses(launch, packed, (Slot){0, packed.size}, NO_ARGUMENT);
    launch->call = record_launch(launch);
    if (!launch->call || !(options()->guard || options()->capture)) return;
    launch->watched = !launch->together && !is_capturing(launch->api, launch->stream);
    if (launch->together) omit(NOT_AWAITED), mark_unwatched();
    launch->captured = launch->watched && options()->capture && is_distinct(launch, &function, packed);
    if (launch->captured) take_snapshots(launch, false);
}

int end_launch(Launch *launch, int status) {
    if (!launch->together) depth--;
    if (!status && launch->watched && options()->guard) {
        int ended = check_uses(launch->api, launch->uses, launch->count, launch->stream);
        if (ended && ended != CUDA_ERROR_NOT_READY) record(FAULT, recorded(launch->api, ended), NULL, 0, NO_PARTS);
    }
    if (!status && launch->captured) take_snapshots(launch, true), end_capture();
    settle(launch->call, recorded(launch->api, status));
    free(launch->uses);
    return status;
}
