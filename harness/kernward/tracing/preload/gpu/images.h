/* Device code in memory: how long it is, and what an AMD code object says of a kernel's arguments. */
#pragma once

#include "../record.h"

/* Where a kernel takes an argument, among its packed ones. */
typedef struct {
    uint32_t offset, size;
} Slot;

enum { MOST_SLOTS = 4096 };

/* An ELF file, a fat binary, an offload bundle, the wrapper that a compiler puts around either, or PTX. */
Part image_at(const void *start);

/* The caller frees `data`, which ends in a zero beyond `size`. */
Part read_file(const char *path);

typedef enum { UNREADABLE = -3, NO_CODE = -2, NO_KERNEL = -1 } Absence;

/* The number of arguments that the host passes, or an Absence. With an `arch`, only code for it counts. */
int read_slots(Part image, const char *arch, const char *kernel, Slot slots[MOST_SLOTS]);
