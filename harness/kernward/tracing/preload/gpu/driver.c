#include "driver.h"

#include <pthread.h>
#include <string.h>
#include <time.h>

enum { PATIENCE_SECONDS = 10, EAGER_POLLS = 4000, MOST_DEVICES = 64 };

_Atomic unsigned generation = 1;
static Driver drivers[HIP + 1];

void *driver_symbol(Api api, const char *name) {
    void *known = find_entry(api == CUDA ? ENTRY_cuLaunchKernel : ENTRY_hipModuleLaunchKernel);
    if (!known) known = find_entry(api == CUDA ? ENTRY_cuMemAlloc_v2 : ENTRY_hipMalloc);
    return known ? symbol_beside(known, name) : NULL;
}

static int unsupported(void) { return CUDA_ERROR_NOT_SUPPORTED; }

#define RESOLVE(name, cuda, hip, parameters) \
    drivers[api].name = driver_symbol(api, api == CUDA ? #cuda : #hip) ?: (void *)unsupported;

static void resolve(Api api) { DRIVER_CALLS(RESOLVE) }

static void resolve_cuda(void) { resolve(CUDA); }

static void resolve_hip(void) { resolve(HIP); }

const Driver *driver(Api api) {
    static pthread_once_t once[HIP + 1] = {PTHREAD_ONCE_INIT, PTHREAD_ONCE_INIT, PTHREAD_ONCE_INIT};
    pthread_once(&once[api], api == CUDA ? resolve_cuda : resolve_hip);
    return &drivers[api];
}

uint64_t current_device(Api api) {
    static _Atomic bool known[HIP + 1][MOST_DEVICES];
    int device = 0;
    if (driver(api)->device(&device) || device < 0 || device >= MOST_DEVICES) return 0;
    uint64_t word = api * MOST_DEVICES + device; /* No OpenCL handle is so small. */
    if (!known[api][device]) {
        char name[256] = "";
        driver(api)->device_name(name, sizeof name - 1, device);
        record(DEVICE, 0, WORDS(word, strlen(name)), PARTS({name, strlen(name)}));
        known[api][device] = true;
    }
    return word;
}

Handle current_context(Api api) {
    Handle context = NULL;
    driver(api)->context(&context);
    return context;
}

bool is_capturing(Api api, Handle stream) {
    int state = 0;
    return !driver(api)->capturing(stream, &state) && state;
}

int await(Api api, Handle stream) {
    struct timespec start, now;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (unsigned polls = 0;; polls++) {
        int status = driver(api)->query(stream);
        if (status == CUDA_ERROR_NOT_SUPPORTED) return driver(api)->finish(stream);
        if (status != CUDA_ERROR_NOT_READY) return status;
        if (polls < EAGER_POLLS) continue;
        nanosleep(&(struct timespec){0, 20000}, NULL);
        clock_gettime(CLOCK_MONOTONIC, &now);
        if (now.tv_sec - start.tv_sec > PATIENCE_SECONDS) return omit(NOT_AWAITED), mark_unwatched(), status;
    }
}
