/* What the trace was asked to do. library.py sets the variables. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    char folder[PATH_MAX];
    bool guard, dry_run;
    char arch[128]; /* Of a dry run. */
    uint64_t capture; /* The bytes of buffers that a process may save; 0 for no capture. */
    char kernels[1024]; /* A pattern for the kernels to capture. */
} Options;

const Options *options(void);
