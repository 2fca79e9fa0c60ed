/* The device and its properties; errors; contexts, streams and events. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "properties.h"
#include "stand_in.h"

/* By this name the tracing library finds the stand-in. */
EXPORT const char kernward_stand_in[] = "";

static __thread int last_error;

int fail(int status) { return last_error = status; }

int lacking(const char *name) {
    kernward_lacks(name);
    return fail(hipErrorNotSupported);
}

EXPORT int hipPeekAtLastError(void) { return last_error; }

EXPORT int hipGetLastError(void) {
    int status = last_error;
    last_error = 0;
    return status;
}

EXPORT const char *hipGetErrorName(int status) {
#define NAMED(name) case name: return #name;
    switch (status) {
        NAMED(hipErrorInvalidValue) NAMED(hipErrorOutOfMemory) NAMED(hipErrorInvalidSymbol) NAMED(hipErrorInvalidDevice)
        NAMED(hipErrorInvalidImage) NAMED(hipErrorNoBinaryForGpu) NAMED(hipErrorFileNotFound)
        NAMED(hipErrorInvalidHandle) NAMED(hipErrorNotFound) NAMED(hipErrorNotSupported)
    }
    return status ? "hipErrorUnknown" : "hipSuccess";
}

EXPORT const char *hipGetErrorString(int status) __attribute__((alias("hipGetErrorName")));

EXPORT int hipDrvGetErrorName(int status, const char **text) { return ANSWER(text, hipGetErrorName(status)); }

EXPORT int hipDrvGetErrorString(int status, const char **text) __attribute__((alias("hipDrvGetErrorName")));

EXPORT int hipGetProcAddress(const char *name, void **function, int version, uint64_t flags, int *found) {
    (void)flags;
    if (version >= 600 && !strcmp(name, "hipGetDeviceProperties")) name = "hipGetDevicePropertiesR0600";
    *function = dlsym(RTLD_DEFAULT, name);
    if (found) *found = !*function;
    return *function ? 0 : lacking(name);
}

/* `gfx90a` is 0x90a: a major version in decimal digits, a minor one and a stepping. */
static unsigned number(void) { return strtoul(options()->arch + strlen("gfx"), NULL, 16); }

static int major_version(void) { return (number() >> 12) * 10 + (number() >> 8 & 15); }

int compute_units(void) {
    switch (number()) {
    case 0x906: return 60;
    case 0x908: return 120;
    case 0x90a: return 104;
    case 0x942: return 304;
    case 0x950: return 256;
    default: return major_version() >= 10 ? 40 : 64;
    }
}

static int name_into(char *name, int room) { return snprintf(name, room, "a stand-in for %s", options()->arch) < 0; }

#define DESCRIBE(properties)                                                                                         \
    *properties = (__typeof__(*properties)){                                                                         \
        .totalGlobalMem = MEMORY, .sharedMemPerBlock = SHARED_BYTES, .regsPerBlock = 65536,                          \
        .warpSize = major_version() >= 10 ? 32 : 64, .maxThreadsPerBlock = MOST_THREADS,                             \
        .maxThreadsDim = {MOST_THREADS, MOST_THREADS, MOST_THREADS}, .maxGridSize = {INT32_MAX, INT32_MAX, INT32_MAX}, \
        .clockRate = 1500000, .memoryClockRate = 1200000, .memoryBusWidth = 4096, .totalConstMem = INT32_MAX,        \
        .major = major_version(), .minor = number() >> 4 & 15, .multiProcessorCount = compute_units(),               \
        .l2CacheSize = 8 << 20, .maxThreadsPerMultiProcessor = 2048, .clockInstructionRate = 1000000,                \
        .arch = 0x1FFFF, .concurrentKernels = 1, .maxSharedMemoryPerMultiProcessor = SHARED_BYTES,                   \
        .canMapHostMemory = 1, .cooperativeLaunch = 1, .memPitch = INT32_MAX, .textureAlignment = 256,               \
        .texturePitchAlignment = 256, .isLargeBar = 1, .asicRevision = 2, .managedMemory = 1,                        \
    };                                                                                                               \
    name_into(properties->name, sizeof properties->name);                                                            \
    strcpy(properties->gcnArchName, options()->arch)

static int refused(const void *answer, int device) {
    return !answer ? fail(hipErrorInvalidValue) : device ? fail(hipErrorInvalidDevice) : 0;
}

EXPORT int hipGetDeviceProperties(hipDeviceProp_t *properties, int device) {
    if (refused(properties, device)) return last_error;
    DESCRIBE(properties);
    properties->gcnArch = 100 * properties->major + 10 * properties->minor + (number() & 15);
    return 0;
}

EXPORT int hipGetDevicePropertiesR0000(hipDeviceProp_t *, int) __attribute__((alias("hipGetDeviceProperties")));

EXPORT int hipGetDevicePropertiesR0600(hipDeviceProp_tR0600 *properties, int device) {
    if (refused(properties, device)) return last_error;
    DESCRIBE(properties);
    properties->unifiedAddressing = 1, properties->regsPerMultiprocessor = properties->regsPerBlock;
    properties->sharedMemPerMultiprocessor = properties->sharedMemPerBlockOptin = SHARED_BYTES;
    return 0;
}

/* Each by its name after `hipDeviceAttribute`, its number and its property. The others are features that it lacks. */
#define ATTRIBUTES(X) \
    X(CanMapHostMemory, 3, canMapHostMemory) X(ClockRate, 5, clockRate) X(ConcurrentKernels, 8, concurrentKernels) \
    X(CooperativeLaunch, 10, cooperativeLaunch) X(L2CacheSize, 19, l2CacheSize) \
    X(ComputeCapabilityMajor, 23, major) X(ComputeCapabilityMinor, 61, minor) X(ManagedMemory, 24, managedMemory) \
    X(MaxBlockDimX, 26, maxThreadsDim[0]) X(MaxBlockDimY, 27, maxThreadsDim[1]) \
    X(MaxBlockDimZ, 28, maxThreadsDim[2]) X(MaxGridDimX, 29, maxGridSize[0]) X(MaxGridDimY, 30, maxGridSize[1]) \
    X(MaxGridDimZ, 31, maxGridSize[2]) X(MaxThreadsPerBlock, 56, maxThreadsPerBlock) \
    X(MaxThreadsPerMultiProcessor, 57, maxThreadsPerMultiProcessor) X(MaxPitch, 58, memPitch) \
    X(MemoryBusWidth, 59, memoryBusWidth) X(MemoryClockRate, 60, memoryClockRate) \
    X(MultiprocessorCount, 63, multiProcessorCount) X(MaxRegistersPerBlock, 71, regsPerBlock) \
    X(MaxSharedMemoryPerBlock, 74, sharedMemPerBlock) X(SharedMemPerBlockOptin, 75, sharedMemPerBlockOptin) \
    X(SharedMemPerMultiprocessor, 76, sharedMemPerMultiprocessor) X(TextureAlignment, 81, textureAlignment) \
    X(TotalConstantMemory, 83, totalConstMem) X(UnifiedAddressing, 85, unifiedAddressing) \
    X(WarpSize, 87, warpSize) X(ClockInstructionRate, 10000, clockInstructionRate) \
    X(MaxSharedMemoryPerMultiprocessor, 10002, maxSharedMemoryPerMultiProcessor) X(IsLargeBar, 10011, isLargeBar) \
    X(AsicRevision, 10012, asicRevision) X(PhysicalMultiProcessorCount, 10015, multiProcessorCount)

EXPORT int hipDeviceGetAttribute(int *value, int attribute, int device) {
    hipDeviceProp_tR0600 properties;
    if (refused(value, device) || hipGetDevicePropertiesR0600(&properties, device)) return last_error;
#define SERVE(name, number, field) case number: return *value = properties.field, 0;
    switch (attribute) { ATTRIBUTES(SERVE) }
    return *value = 0;
}

EXPORT int hipDeviceGetName(char *name, int room, int device) { return refused(name, device) ?: name_into(name, room); }

EXPORT int hipDeviceGetPCIBusId(char *id, int room, int device) {
    return refused(id, device) ?: snprintf(id, room, "0000:00:00.0") < 0;
}

EXPORT int hipDeviceComputeCapability(int *major, int *minor, int device) {
    return refused(major, device) ?: ANSWER(major, major_version()) ?: ANSWER(minor, number() >> 4 & 15);
}

EXPORT int hipDeviceGet(int *handle, int device) { return refused(handle, device) ?: ANSWER(handle, 0); }

EXPORT int hipSetDevice(int device) { return refused("", device); }

EXPORT int hipDeviceGetStreamPriorityRange(int *least, int *greatest) {
    if (least) *least = 1;
    if (greatest) *greatest = -1;
    return 0;
}

Handle new_handle(void) {
    static _Atomic uintptr_t count = 16;
    return (Handle)(64 * ++count);
}

static char context;

ANSWERS(hipGetDeviceCount, int, 1) ANSWERS(hipGetDevice, int, 0) ANSWERS(hipCtxGetDevice, int, 0)
ANSWERS(hipDeviceTotalMem, size_t, MEMORY) ANSWERS(hipDeviceCanAccessPeer, int, 0)
ANSWERS(hipGetDeviceFlags, unsigned, 0)
ANSWERS(hipRuntimeGetVersion, int, 60300000) ANSWERS(hipDriverGetVersion, int, 60300000)
ANSWERS(hipCtxCreate, Handle, &context) ANSWERS(hipCtxGetCurrent, Handle, &context)
ANSWERS(hipDevicePrimaryCtxRetain, Handle, &context)
ANSWERS(hipStreamCreate, Handle, new_handle()) ANSWERS(hipStreamCreateWithFlags, Handle, new_handle())
ANSWERS(hipStreamCreateWithPriority, Handle, new_handle()) ANSWERS(hipExtStreamCreateWithCUMask, Handle, new_handle())
ANSWERS(hipEventCreate, Handle, new_handle()) ANSWERS(hipEventCreateWithFlags, Handle, new_handle())
ANSWERS(hipEventElapsedTime, float, 0.01f) /* Not 0, since hosts divide by it. */

SUCCEEDS(hipInit) SUCCEEDS(hipDeviceSynchronize) SUCCEEDS(hipDeviceReset) SUCCEEDS(hipSetDeviceFlags)
SUCCEEDS(hipDeviceSetCacheConfig) SUCCEEDS(hipDeviceSetSharedMemConfig) SUCCEEDS(hipDeviceSetLimit)
SUCCEEDS(hipCtxDestroy) SUCCEEDS(hipCtxSetCurrent) SUCCEEDS(hipCtxPushCurrent) SUCCEEDS(hipCtxSynchronize)
SUCCEEDS(hipDevicePrimaryCtxRelease) SUCCEEDS(hipProfilerStart) SUCCEEDS(hipProfilerStop)
SUCCEEDS(hipStreamDestroy) SUCCEEDS(hipStreamSynchronize) SUCCEEDS(hipStreamSynchronize_spt) SUCCEEDS(hipStreamQuery)
SUCCEEDS(hipStreamQuery_spt) SUCCEEDS(hipStreamWaitEvent) SUCCEEDS(hipStreamWaitEvent_spt)
SUCCEEDS(hipEventDestroy) SUCCEEDS(hipEventRecord) SUCCEEDS(hipEventRecord_spt) SUCCEEDS(hipEventSynchronize)
SUCCEEDS(hipEventQuery) SUCCEEDS(hipGetStreamDeviceId) SUCCEEDS(hipThreadExchangeStreamCaptureMode)

EXPORT int hipCtxPopCurrent(Handle *popped) { return popped ? ANSWER(popped, &context) : 0; }

#define STREAM_HAS_NONE(name) \
    EXPORT int name(Handle stream, int *answer) { return (void)stream, ANSWER(answer, 0); }
STREAM_HAS_NONE(hipStreamIsCapturing) STREAM_HAS_NONE(hipStreamGetCaptureInfo) STREAM_HAS_NONE(hipStreamGetFlags)
STREAM_HAS_NONE(hipStreamGetPriority) STREAM_HAS_NONE(hipStreamGetDevice)

EXPORT int hipStreamAddCallback(Handle stream, void (*callback)(Handle, int, void *), void *data) {
    return callback(stream, 0, data), 0;
}

EXPORT int hipLaunchHostFunc(Handle stream, void (*callback)(void *), void *data) {
    return (void)stream, callback(data), 0;
}
