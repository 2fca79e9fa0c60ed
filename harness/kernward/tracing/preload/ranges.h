/* Sets of objects, found by an address inside them. A handle is a range of one byte. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The first member of every object in a set. */
typedef struct {
    uint64_t start, size;
} Range;

typedef void *Ranges;

/* One lock covers all sets and their objects. It is never held during a call to a driver. */
void lock_ranges(void);
void unlock_ranges(void);

/* NULL if no object holds the address. */
void *find_range(Ranges *set, uint64_t address);

/* Stores a copy of the object, in place of any that it overlaps. NULL if memory has run out. */
void *put_range(Ranges *set, const void *object, size_t size);

void drop_range(Ranges *set, void *object);

/* Takes the lock itself, and copies the object out. */
int copy_range(Ranges *set, uint64_t address, void *object, size_t size);

static inline uint64_t round_up(uint64_t size, uint64_t unit) { return (size + unit - 1) / unit * unit; }
