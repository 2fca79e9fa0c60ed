/* Modules and launches. A module is really searched, since hosts try one after another. Every launch succeeds. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>

#include "stand_in.h"

typedef struct {
    int binaryVersion, cacheModeCA;
    size_t constSizeBytes, localSizeBytes;
    int maxDynamicSharedSizeBytes, maxThreadsPerBlock, numRegs, preferredShmemCarveout, ptxVersion;
    size_t sharedSizeBytes;
} hipFuncAttributes;

enum { HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 0, HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8 };

typedef struct {
    Range handle;
    Part image;
} Loaded;

static Ranges modules;

static int search(Part image, const char *kernel) {
    Slot slots[MOST_SLOTS];
    return read_slots(image, options()->arch, kernel, slots);
}

/* It takes over the image. */
static int load(Handle *module, Part image) {
    bool is_code = image.size >= 4 && (!memcmp(image.data, "\177ELF", 4) || !memcmp(image.data, "__CL", 4) ||
                                       !memcmp(image.data, "CCOB", 4));
    int status = !is_code ? hipErrorInvalidImage : search(image, "") == NO_CODE ? hipErrorNoBinaryForGpu : 0;
    if (status || ANSWER(module, new_handle())) return free((void *)image.data), fail(status ?: hipErrorInvalidValue);
    lock_ranges();
    put_range(&modules, &(Loaded){{WORD(*module), 1}, image}, sizeof(Loaded));
    unlock_ranges();
    return 0;
}

EXPORT int hipModuleLoad(Handle *module, const char *path) {
    Part image = read_file(path);
    return image.data ? load(module, image) : fail(hipErrorFileNotFound);
}

EXPORT int hipModuleLoadData(Handle *module, const void *start) {
    Part image = image_at(start);
    void *copy = malloc(image.size + 1);
    return copy ? load(module, (Part){memcpy(copy, image.data ?: "", image.size), image.size})
                : fail(hipErrorOutOfMemory);
}

EXPORT int hipModuleLoadDataEx(Handle *, const void *) __attribute__((alias("hipModuleLoadData")));

EXPORT int hipModuleUnload(Handle module) {
    lock_ranges();
    Loaded *found = find_range(&modules, WORD(module));
    if (found) free((void *)found->image.data), drop_range(&modules, found);
    unlock_ranges();
    return found ? 0 : fail(hipErrorInvalidHandle);
}

EXPORT int hipModuleGetFunction(Handle *function, Handle module, const char *name) {
    Loaded found;
    if (!name || !copy_range(&modules, WORD(module), &found, sizeof found)) return fail(hipErrorInvalidHandle);
    int count = search(found.image, name);
    /* Where the metadata is of the oldest kind, the symbol table at least must have the name. */
    bool held =
        count == UNREADABLE ? memmem(found.image.data, found.image.size, name, strlen(name) + 1) != NULL : count >= 0;
    return held ? ANSWER(function, new_handle()) : fail(hipErrorNotFound);
}

EXPORT Handle __hipRegisterFatBinary(void) { return new_handle(); }

static __thread hipLaunchConfig_t pushed[16]; /* A launch's arguments may themselves launch. */
static __thread unsigned depth;

EXPORT int __hipPushCallConfiguration(dim3 grid, dim3 block, size_t shared, Handle stream) {
    pushed[depth++ % 16] = (hipLaunchConfig_t){grid, block, shared, stream};
    return 0;
}

EXPORT int __hipPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, Handle *stream) {
    const hipLaunchConfig_t *config = &pushed[--depth % 16];
    *grid = config->gridDim, *block = config->blockDim, *shared = config->dynamicSmemBytes, *stream = config->stream;
    return 0;
}

EXPORT int hipFuncGetAttributes(hipFuncAttributes *attributes) {
    const hipFuncAttributes usual = {.maxDynamicSharedSizeBytes = SHARED_BYTES, .maxThreadsPerBlock = MOST_THREADS};
    return ANSWER(attributes, usual);
}

EXPORT int hipFuncGetAttribute(int *value, int attribute) {
    return ANSWER(value, attribute == HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK          ? MOST_THREADS
                         : attribute == HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ? SHARED_BYTES : 0);
}

#define SUGGESTS(name)                                                                                 \
    EXPORT int name(int *grid, int *block, Handle function, size_t shared, int limit) {                \
        (void)function, (void)shared;                                                                  \
        return ANSWER(grid, compute_units()) ?: ANSWER(block, limit > 0 && limit < 256 ? limit : 256); \
    }
SUGGESTS(hipOccupancyMaxPotentialBlockSize) SUGGESTS(hipModuleOccupancyMaxPotentialBlockSize)
SUGGESTS(hipModuleOccupancyMaxPotentialBlockSizeWithFlags)

ANSWERS(hipOccupancyMaxActiveBlocksPerMultiprocessor, int, 2)
ANSWERS(hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, int, 2)
ANSWERS(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor, int, 2)
ANSWERS(hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, int, 2)
ANSWERS(hipGetFuncBySymbol, Handle, new_handle())

SUCCEEDS(__hipRegisterFunction) SUCCEEDS(__hipUnregisterFatBinary) SUCCEEDS(__hipRegisterSurface)
SUCCEEDS(__hipRegisterTexture) SUCCEEDS(hipFuncSetAttribute) SUCCEEDS(hipFuncSetCacheConfig)
SUCCEEDS(hipFuncSetSharedMemConfig) SUCCEEDS(hipLaunchKernel) SUCCEEDS(hipLaunchKernel_spt)
SUCCEEDS(hipLaunchCooperativeKernel) SUCCEEDS(hipLaunchCooperativeKernel_spt) SUCCEEDS(hipExtLaunchKernel)
SUCCEEDS(hipLaunchKernelExC) SUCCEEDS(hipModuleLaunchKernel) SUCCEEDS(hipModuleLaunchCooperativeKernel)
SUCCEEDS(hipDrvLaunchKernelEx) SUCCEEDS(hipExtModuleLaunchKernel) SUCCEEDS(hipHccModuleLaunchKernel)
SUCCEEDS(EXT_LAUNCH) SUCCEEDS(HCC_LAUNCH) SUCCEEDS(hipLaunchCooperativeKernelMultiDevice)
SUCCEEDS(hipExtLaunchMultiKernelMultiDevice) SUCCEEDS(hipModuleLaunchCooperativeKernelMultiDevice)
SUCCEEDS(hipConfigureCall) SUCCEEDS(hipSetupArgument) SUCCEEDS(hipLaunchByPtr)
