#include "buffers.h"

#include <string.h>

#include "record.h"

/* A zone's words are NaNs as POISON's are, with the buffer's number, modulo MARKS, in their low bits. */
enum { ZONE_LOW = 0x7FA67C40, ZONE_HIGH = 0x7FF67C40, MARKS = 128 };
enum { QUIET_FLOAT = 1 << 22, QUIET_DOUBLE = 1 << 19, EXPONENT = 0x7F800000, ALL_BUT_SIGN = 0x7FFFFFFF };
typedef enum { INTACT, COMPUTED, FROM_ZONE, PLAIN_NAN, OTHER_NAN, SORTS } Sort;

static _Atomic bool unwatched;

uint64_t next_number(void) {
    static _Atomic uint64_t count;
    return ++count;
}

void mark_unwatched(void) { unwatched = true; }

bool any_unwatched(void) { return unwatched; }

static uint64_t zone_pattern(BufferName buffer) {
    return (uint64_t)(ZONE_HIGH + buffer.number % MARKS) << 32 | (ZONE_LOW + buffer.number % MARKS);
}

void fill_zone(BufferName buffer, unsigned char *zone, size_t size) {
    uint64_t pattern = zone_pattern(buffer);
    for (size_t at = 0; at < size; at += 8) memcpy(zone + at, &pattern, size - at < 8 ? size - at : 8);
}

bool check_zone(BufferName buffer, unsigned argument, int64_t offset, const unsigned char *zone, size_t size) {
    uint64_t pattern = zone_pattern(buffer);
    const unsigned char *wanted = (const unsigned char *)&pattern;
    size_t first = 0, end = size;
    while (first + 8 <= size && !memcmp(zone + first, wanted, 8)) first += 8;
    while (first < size && zone[first] == wanted[first % 8]) first++;
    if (first == size) return true;
    while (zone[end - 1] == wanted[(end - 1) % 8]) end--;
    record(STRAY, 0, WORDS(buffer.number, buffer.size, argument, offset + first, end - first, unwatched), NO_PARTS);
    return false;
}

static Sort sort_of(uint32_t word) {
    const uint32_t low = (uint32_t)POISON, high = POISON >> 32, bits = word & ALL_BUT_SIGN;
    if (word == low || word == high) return INTACT;
    if (bits == low || bits == (low | QUIET_FLOAT) || bits == (high | QUIET_DOUBLE)) return COMPUTED;
    if ((bits & ~QUIET_FLOAT) - ZONE_LOW < MARKS || (bits & ~QUIET_DOUBLE) - ZONE_HIGH < MARKS) return FROM_ZONE;
    /* NVIDIA's float arithmetic gives this one for every NaN. Small negative integers are no NaNs at all. */
    return word == ALL_BUT_SIGN ? PLAIN_NAN : word == bits ? OTHER_NAN : SORTS;
}

void check_poison(BufferName buffer, uint64_t offset, const void *data, size_t size, bool set) {
    struct {
        uint64_t count, first, mark;
    } seen[SORTS + 1] = {{0}};
    for (size_t at = -offset % 4; at + 4 <= size; at += 4) {
        uint32_t word;
        memcpy(&word, (const char *)data + at, 4);
        if ((word & EXPONENT) != EXPONENT) continue;
        Sort sort = sort_of(word);
        if (!seen[sort].count++) seen[sort].first = offset + at, seen[sort].mark = (word - ZONE_LOW) % MARKS;
    }
    if (set) seen[PLAIN_NAN].count = 0;
    /* Random bits hold every pattern now and then, but only among many other NaNs. */
    for (Sort sort = 0; sort < OTHER_NAN; sort++)
        if (seen[sort].count > seen[OTHER_NAN].count)
            record(POISONED, 0,
                   WORDS(buffer.number, buffer.size, sort, seen[sort].first, seen[sort].count, seen[sort].mark),
                   NO_PARTS);
}

bool check_transfer(Transfer transfer, BufferName buffer, uint64_t offset, uint64_t size, bool freed) {
    if (!size || (!freed && offset <= buffer.size && size <= buffer.size - offset)) return true;
    record(TRANSFER, 0, WORDS(buffer.number, buffer.size, transfer, offset, size, freed), NO_PARTS);
    return false;
}
