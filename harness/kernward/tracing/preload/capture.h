/* Choosing the launches to capture, and recording their buffers. */
#pragma once

#include <stdbool.h>

#include "record.h"

uint64_t mix(uint64_t hash, const void *data, size_t size);

/* Whether to capture the launch that was just recorded. `hash` tells it from others, and its buffers have `bytes`. */
bool worth_capturing(const char *kernel, uint64_t hash, uint64_t bytes);

/* Room in the record for an argument's buffer, to be read into `text_of` it and settled. */
Call *snapshot(bool after, unsigned argument, size_t size);

void end_capture(void);
