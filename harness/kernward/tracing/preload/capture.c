#include "capture.h"

#include <fnmatch.h>
#include <string.h>

#include "options.h"
#include "ranges.h"

enum { LARGEST_LAUNCH = 1 << 30, MOST_LAUNCHES = 100000 };

uint64_t mix(uint64_t hash, const void *data, size_t size) {
    for (size_t i = 0; i < size; i++) hash = (hash ^ ((const unsigned char *)data)[i]) * 0x100000001B3 + 1;
    return hash;
}

bool worth_capturing(const char *kernel, uint64_t hash, uint64_t bytes) {
    static Ranges seen;
    static uint64_t used, count;
    if (fnmatch(options()->kernels, kernel, 0)) return false;
    Range key = {mix(hash, kernel, strlen(kernel)), 1};
    lock_ranges();
    bool distinct = count < MOST_LAUNCHES && !find_range(&seen, key.start) && put_range(&seen, &key, sizeof key);
    bool fits = bytes <= LARGEST_LAUNCH && used + 2 * bytes <= options()->capture;
    count += distinct;
    if (distinct && fits) used += 2 * bytes;
    unlock_ranges();
    if (distinct && !fits) record(CAPTURED, 0, WORDS(false), NO_PARTS);
    return distinct && fits;
}

Call *snapshot(bool after, unsigned argument, size_t size) {
    return record(SNAPSHOT, PENDING, WORDS(after, argument), PARTS({NULL, size}));
}

void end_capture(void) { record(CAPTURED, 0, WORDS(true), NO_PARTS); }
