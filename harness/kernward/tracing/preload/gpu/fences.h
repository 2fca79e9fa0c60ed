/* Device memory with unmapped addresses on either side, so that a stray access faults. */
#pragma once

#include "driver.h"

typedef struct {
    Api api;
    int device;
    Address start;
    size_t size, granule;
} Mapping;

/* Of at least `size` bytes, on the current device. Its size is 0 where the driver cannot, or memory is short. */
Mapping take_mapping(Api api, size_t size);

/* It is kept for reuse, since mapping takes far longer than most kernels. */
void return_mapping(Mapping mapping, size_t size);

/* Gives the kept ones back to the driver. */
void release_mappings(void);
