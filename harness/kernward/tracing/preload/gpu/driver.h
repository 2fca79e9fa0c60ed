/* CUDA's driver and HIP's runtime, as far as they are the same: all of gpu/ but cuda.c and hip.c serves both.
   Their declarations stand here so that the library builds where no headers are installed. */
#pragma once

#include "../buffers.h"
#include "../loader.h"
#include "../options.h"
#include "../ranges.h"
#include "../record.h"

typedef enum { CUDA = 1, HIP } Api;
typedef uint64_t Address;
typedef void *Handle; /* A context, stream, event, module or function. */

/* HIP has the same numbers. */
enum {
    CUDA_ERROR_INVALID_VALUE = 1,
    CUDA_ERROR_NOT_READY = 600,
    CUDA_ERROR_NOT_SUPPORTED = 801,
    CU_STREAM_PER_THREAD = 2,
    CU_MEMHOSTALLOC_PORTABLE = 1,
    CU_MEM_ALLOCATION_TYPE_PINNED = 1,
    CU_MEM_LOCATION_TYPE_DEVICE = 1,
    CU_MEM_ACCESS_FLAGS_PROT_READWRITE = 3,
    CU_LAUNCH_PARAM_BUFFER_POINTER = 1,
    CU_LAUNCH_PARAM_BUFFER_SIZE = 2,
};

#define OWN_STREAM ((Handle)CU_STREAM_PER_THREAD)

typedef struct {
    int type, id;
} CUmemLocation;

typedef struct {
    int type, requestedHandleTypes;
    CUmemLocation location;
    void *win32HandleMetaData;
    uint64_t allocFlags;
} CUmemAllocationProp;

typedef struct {
    CUmemLocation location;
    int flags;
} CUmemAccessDesc;

typedef struct {
    unsigned gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes;
    Handle hStream;
    void *attrs;
    unsigned numAttrs;
} CUlaunchConfig;

typedef struct {
    Handle function;
    unsigned gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes;
    Handle hStream;
    void **kernelParams;
} CUDA_LAUNCH_PARAMS;

/* The calls that the library makes on its own account: its name for each, CUDA's, HIP's, and the parameters. */
#define DRIVER_CALLS(X)                                                                                             \
    X(device, cuCtxGetDevice, hipGetDevice, (int *))                                                                \
    X(device_count, cuDeviceGetCount, hipGetDeviceCount, (int *))                                                   \
    X(device_name, cuDeviceGetName, hipDeviceGetName, (char *, int, int))                                           \
    X(device_memory, cuDeviceTotalMem_v2, hipDeviceTotalMem, (size_t *, int))                                       \
    X(can_reach, cuDeviceCanAccessPeer, hipDeviceCanAccessPeer, (int *, int, int))                                  \
    X(version, cuDriverGetVersion, hipRuntimeGetVersion, (int *))                                                   \
    X(context, cuCtxGetCurrent, hipCtxGetCurrent, (Handle *))                                                       \
    X(finish_all, cuCtxSynchronize, hipDeviceSynchronize, (void))                                                   \
    X(finish, cuStreamSynchronize, hipStreamSynchronize, (Handle))                                                  \
    X(query, cuStreamQuery, hipStreamQuery, (Handle))                                                               \
    X(capturing, cuStreamIsCapturing, hipStreamIsCapturing, (Handle, int *))                                        \
    X(allocate, cuMemAlloc_v2, hipMalloc, (Address *, size_t))                                                      \
    X(free, cuMemFree_v2, hipFree, (Address))                                                                       \
    X(allocate_pinned, cuMemHostAlloc, hipHostMalloc, (void **, size_t, unsigned))                                  \
    X(extent, cuMemGetAddressRange_v2, hipMemGetAddressRange, (Address *, size_t *, Address))                       \
    X(fill, cuMemsetD32Async, hipMemsetD32Async, (Address, unsigned, size_t, Handle))                               \
    X(write, cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync, (Address, const void *, size_t, Handle))                     \
    X(read, cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync, (void *, Address, size_t, Handle))                            \
    X(granule, cuMemGetAllocationGranularity, hipMemGetAllocationGranularity,                                       \
      (size_t *, const CUmemAllocationProp *, int))                                                                 \
    X(reserve, cuMemAddressReserve, hipMemAddressReserve, (Address *, size_t, size_t, Address, uint64_t))           \
    X(unreserve, cuMemAddressFree, hipMemAddressFree, (Address, size_t))                                            \
    X(create, cuMemCreate, hipMemCreate, (uint64_t *, size_t, const CUmemAllocationProp *, uint64_t))               \
    X(release, cuMemRelease, hipMemRelease, (uint64_t))                                                             \
    X(map, cuMemMap, hipMemMap, (Address, size_t, size_t, uint64_t, uint64_t))                                      \
    X(unmap, cuMemUnmap, hipMemUnmap, (Address, size_t))                                                            \
    X(allow, cuMemSetAccess, hipMemSetAccess, (Address, size_t, const CUmemAccessDesc *, size_t))

#define MEMBER(name, cuda, hip, parameters) int(*name) parameters;
typedef struct {
    DRIVER_CALLS(MEMBER)
} Driver;

/* A call that the driver lacks answers CUDA_ERROR_NOT_SUPPORTED. */
const Driver *driver(Api api);

/* A function of the API's library, or NULL. */
void *driver_symbol(Api api, const char *name);

/* A status as the record has it: apart from OpenCL's and from the other API's. */
static inline int32_t recorded(Api api, int status) { return status ? -(100000 * (int)api + status) : 0; }

/* The current device as a word of the record, which by then has its name. */
uint64_t current_device(Api api);

Handle current_context(Api api);

/* Whether work on the stream goes into a graph, and so does not run now. */
bool is_capturing(Api api, Handle stream);

/* Gives up with CUDA_ERROR_NOT_READY on a stream that may be waiting for the program itself. */
int await(Api api, Handle stream);

/* It changes whenever a context or a module ends, after which a handle may mean something else. */
extern _Atomic unsigned generation;
