/* A stand-in for HIP's runtime: one device of any architecture, on which no kernel runs. */
#pragma once

#include "../preload/gpu/hip.h"

enum {
    hipErrorInvalidValue = 1,
    hipErrorOutOfMemory = 2,
    hipErrorInvalidSymbol = 13,
    hipErrorInvalidDevice = 101,
    hipErrorInvalidImage = 200,
    hipErrorNoBinaryForGpu = 209,
    hipErrorFileNotFound = 301,
    hipErrorInvalidHandle = 400,
    hipErrorNotFound = 500,
    hipErrorNotSupported = 801,
};

enum { MOST_THREADS = 1024, SHARED_BYTES = 64 << 10 };
static const size_t MEMORY = (size_t)32 << 30;

/* Keeps it for hipGetLastError, and returns it. */
int fail(int status);

/* For a call that the stand-in does not serve. */
int lacking(const char *name);

int compute_units(void);

/* A handle that is unlike every other. */
Handle new_handle(void);

#define ANSWER(place, value) ((place) ? (*(place) = (value), 0) : fail(hipErrorInvalidValue))

/* A call with nothing to do, whatever its arguments: all work is done by the time that it is asked for. */
#define SUCCEEDS(name) \
    EXPORT int name(void) { return 0; }

/* A call whose first argument takes the answer, and whose others make no difference. */
#define ANSWERS(name, type, value) \
    EXPORT int name(type *answer) { return ANSWER(answer, value); }
