/* A launch by any entry point: its record, and what guarding and capture do around it. */
#pragma once

#include "memory.h"
#include "modules.h"

typedef struct {
    unsigned x, y, z;
} dim3;

typedef struct {
    Api api;
    Handle function;
    dim3 grid, block;
    size_t shared;
    Handle stream;
    void **values, **extra; /* An array of pointers to the arguments, or a list that holds them packed. */
    bool in_items;          /* `grid` counts work-items, not blocks. */
    bool together;          /* It starts with others, so nothing may wait for it. */

    /* Set by begin_launch. */
    Call *call;
    Use *uses;
    size_t count;
    bool watched, captured;
} Launch;

void begin_launch(Launch *launch);

/* Returns `status`. */
int end_launch(Launch *launch, int status);

#define LAUNCHING(call, ...)           \
    ({                                 \
        Launch launch = {__VA_ARGS__}; \
        begin_launch(&launch);         \
        end_launch(&launch, call);     \
    })

/* A launch on several devices at once. `...` describes the one at `one`, an item of `list`. */
#define LAUNCH_LIST(name, type, ...)                                                         \
    EXPORT int name(type *list, unsigned count, unsigned flags) {                            \
        enum { MOST = 64 };                                                                  \
        Launch launches[MOST];                                                               \
        unsigned seen = list && count <= MOST ? count : 0;                                   \
        for (type *one = list; one < list + seen; one++) {                                   \
            launches[one - list] = (Launch){__VA_ARGS__, .together = true};                  \
            begin_launch(&launches[one - list]);                                             \
        }                                                                                    \
        int status = REAL(name)(list, count, flags);                                         \
        while (seen) end_launch(&launches[--seen], status);                                  \
        return status;                                                                       \
    }

#define SIZES unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz
#define SIZES_IN(from)                                                                                     \
    {from->gridDimX, from->gridDimY, from->gridDimZ}, {from->blockDimX, from->blockDimY, from->blockDimZ}, \
        from->sharedMemBytes

/* The entry points that both APIs have. `usual` is the stream that NULL stands for. */
#define MODULE_LAUNCH(api, name, usual)                                                                         \
    EXPORT int name(Handle function, SIZES, unsigned shared, Handle stream, void **values, void **extra) {      \
        return LAUNCHING(REAL(name)(function, gx, gy, gz, bx, by, bz, shared, stream, values, extra), api,      \
                         function, {gx, gy, gz}, {bx, by, bz}, shared, stream ?: usual, values, extra);         \
    }
#define COOPERATIVE_LAUNCH(api, name, usual)                                                                    \
    EXPORT int name(Handle function, SIZES, unsigned shared, Handle stream, void **values) {                    \
        return LAUNCHING(REAL(name)(function, gx, gy, gz, bx, by, bz, shared, stream, values), api, function,   \
                         {gx, gy, gz}, {bx, by, bz}, shared, stream ?: usual, values);                          \
    }
#define CONFIGURED_LAUNCH(api, name, usual)                                                                     \
    EXPORT int name(const CUlaunchConfig *config, Handle function, void **values, void **extra) {               \
        if (!config) return REAL(name)(config, function, values, extra);                                        \
        return LAUNCHING(REAL(name)(config, function, values, extra), api, function, SIZES_IN(config),          \
                         config->hStream ?: usual, values, extra);                                              \
    }
#define UNSEEN_LAUNCH(name, why, parameters, arguments) \
    EXPORT int name parameters { return omit(why), mark_unwatched(), REAL(name) arguments; }
#define GRAPH_LAUNCH(name) UNSEEN_LAUNCH(name, GRAPHS, (Handle graph, Handle stream), (graph, stream))
