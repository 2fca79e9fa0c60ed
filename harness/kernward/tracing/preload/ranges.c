#include "ranges.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void lock_ranges(void) { pthread_mutex_lock(&lock); }

void unlock_ranges(void) { pthread_mutex_unlock(&lock); }

static __attribute__((constructor)) void at_load(void) { pthread_atfork(lock_ranges, unlock_ranges, unlock_ranges); }

/* Ranges that overlap are equal. */
static int compare(const void *one, const void *other) {
    const Range *a = one, *b = other;
    return a->start < b->start ? -(b->start - a->start >= a->size) : a->start - b->start >= b->size;
}

static void *overlapping(Ranges *set, const void *range) {
    void **node = tfind(range, set, compare);
    return node ? *node : NULL;
}

void *find_range(Ranges *set, uint64_t address) { return overlapping(set, &(Range){address, 1}); }

void *put_range(Ranges *set, const void *object, size_t size) {
    for (void *former; (former = overlapping(set, object));) drop_range(set, former);
    void *copy = malloc(size);
    if (copy && tsearch(memcpy(copy, object, size), set, compare)) return copy;
    free(copy);
    return NULL;
}

void drop_range(Ranges *set, void *object) {
    tdelete(object, set, compare);
    free(object);
}

int copy_range(Ranges *set, uint64_t address, void *object, size_t size) {
    lock_ranges();
    void *found = find_range(set, address);
    if (found) memcpy(object, found, size);
    unlock_ranges();
    return found != NULL;
}
