/* The entry points of HIP's runtime. */
#include "hip.h"

#include <string.h>

enum { HIP_LAUNCH_PARAM_END = 3, MOST_SET_UP = 4096 };

EXPORT void kernward_lacks(const char *name) { record(LACKING, 0, NULL, 0, PARTS(string(name))); }

EXPORT int hipGetProcAddress(const char *name, void **function, int version, uint64_t flags, int *found) {
    int status = REAL(hipGetProcAddress)(name, function, version, flags, found);
    if (!status && *function) *function = wrapper_for(name, *function) ?: *function;
    return status;
}

/* Modules and functions */

EXPORT Handle __hipRegisterFatBinary(const void *wrapper) {
    Handle module = REAL(__hipRegisterFatBinary)(wrapper);
    if (module) loaded(HIP, 0, &module, wrapper);
    return module;
}

EXPORT void __hipRegisterFunction(Handle module, Handle function, char *symbol, const char *name, unsigned threads,
                                  void *thread, void *block, void *block_size, void *grid_size, int *warp) {
    REAL(__hipRegisterFunction)(module, function, symbol, name, threads, thread, block, block_size, grid_size, warp);
    registered(function, module, name);
}

EXPORT int hipModuleLoad(Handle *module, const char *path) {
    return loaded_file(HIP, REAL(hipModuleLoad)(module, path), module, path);
}

EXPORT int hipModuleLoadData(Handle *module, const void *image) {
    return loaded(HIP, REAL(hipModuleLoadData)(module, image), module, image);
}

EXPORT int hipModuleLoadDataEx(Handle *module, const void *image, unsigned count, int *keys, void **values) {
    return loaded(HIP, REAL(hipModuleLoadDataEx)(module, image, count, keys, values), module, image);
}

EXPORT int hipModuleGetFunction(Handle *function, Handle module, const char *name) {
    return looked_up(HIP, REAL(hipModuleGetFunction)(function, module, name), function, module, name, false);
}

EXPORT int hipGetFuncBySymbol(Handle *function, Handle symbol) {
    return same_function(REAL(hipGetFuncBySymbol)(function, symbol), function, symbol);
}

/* Launches */

#define EMBEDDED_LAUNCH(name, shared_type, usual)                                                                    \
    EXPORT int name(Handle function, dim3 grid, dim3 block, void **values, shared_type shared, Handle stream) {      \
        return LAUNCHING(REAL(name)(function, grid, block, values, shared, stream), HIP, function, grid, block,      \
                         shared, stream ?: usual, values);                                                           \
    }
EMBEDDED_LAUNCH(hipLaunchKernel, size_t, NULL)
EMBEDDED_LAUNCH(hipLaunchKernel_spt, size_t, OWN_STREAM)
EMBEDDED_LAUNCH(hipLaunchCooperativeKernel, unsigned, NULL)
EMBEDDED_LAUNCH(hipLaunchCooperativeKernel_spt, unsigned, OWN_STREAM)
MODULE_LAUNCH(HIP, hipModuleLaunchKernel, NULL)
COOPERATIVE_LAUNCH(HIP, hipModuleLaunchCooperativeKernel, NULL)
CONFIGURED_LAUNCH(HIP, hipDrvLaunchKernelEx, NULL)
GRAPH_LAUNCH(hipGraphLaunch)
GRAPH_LAUNCH(hipGraphLaunch_spt)
LAUNCH_LIST(hipLaunchCooperativeKernelMultiDevice, hipLaunchParams, HIP, one->func, one->gridDim, one->blockDim,
            one->sharedMem, one->stream, one->args)
LAUNCH_LIST(hipExtLaunchMultiKernelMultiDevice, hipLaunchParams, HIP, one->func, one->gridDim, one->blockDim,
            one->sharedMem, one->stream, one->args)
LAUNCH_LIST(hipModuleLaunchCooperativeKernelMultiDevice, CUDA_LAUNCH_PARAMS, HIP, one->function, SIZES_IN(one),
            one->hStream, one->kernelParams)

#define ITEMS_PARAMETERS \
    Handle function, SIZES, size_t shared, Handle stream, void **values, void **extra, Handle start, Handle stop
#define ITEMS_ARGUMENTS function, gx, gy, gz, bx, by, bz, shared, stream, values, extra, start, stop
#define ITEMS_LAUNCH(name, parameters, arguments)                                                                    \
    EXPORT int name parameters {                                                                                     \
        return LAUNCHING(REAL(name) arguments, HIP, function, {gx, gy, gz}, {bx, by, bz}, shared, stream, values,    \
                         extra, .in_items = true);                                                                   \
    }
ITEMS_LAUNCH(hipExtModuleLaunchKernel, (ITEMS_PARAMETERS, unsigned flags), (ITEMS_ARGUMENTS, flags))
ITEMS_LAUNCH(EXT_LAUNCH, (ITEMS_PARAMETERS, unsigned flags), (ITEMS_ARGUMENTS, flags))
ITEMS_LAUNCH(hipHccModuleLaunchKernel, (ITEMS_PARAMETERS), (ITEMS_ARGUMENTS))
ITEMS_LAUNCH(HCC_LAUNCH, (ITEMS_PARAMETERS), (ITEMS_ARGUMENTS))

EXPORT int hipExtLaunchKernel(Handle function, dim3 grid, dim3 block, void **values, size_t shared, Handle stream,
                              Handle start, Handle stop, int flags) {
    return LAUNCHING(REAL(hipExtLaunchKernel)(function, grid, block, values, shared, stream, start, stop, flags), HIP,
                     function, grid, block, shared, stream, values);
}

EXPORT int hipLaunchKernelExC(const hipLaunchConfig_t *config, Handle function, void **values) {
    if (!config) return REAL(hipLaunchKernelExC)(config, function, values);
    return LAUNCHING(REAL(hipLaunchKernelExC)(config, function, values), HIP, function, config->gridDim,
                     config->blockDim, config->dynamicSmemBytes, config->stream, values);
}

/* The oldest way to launch takes three calls. */
static __thread struct {
    hipLaunchConfig_t config;
    size_t size;
    char arguments[MOST_SET_UP];
} set_up;

EXPORT int hipConfigureCall(dim3 grid, dim3 block, size_t shared, Handle stream) {
    set_up = (__typeof__(set_up)){{grid, block, shared, stream}};
    return REAL(hipConfigureCall)(grid, block, shared, stream);
}

EXPORT int hipSetupArgument(const void *value, size_t size, size_t offset) {
    if (offset <= MOST_SET_UP && size <= MOST_SET_UP - offset) {
        memcpy(set_up.arguments + offset, value, size);
        if (offset + size > set_up.size) set_up.size = offset + size;
    }
    return REAL(hipSetupArgument)(value, size, offset);
}

EXPORT int hipLaunchByPtr(Handle function) {
    void *extra[] = {(void *)CU_LAUNCH_PARAM_BUFFER_POINTER, set_up.arguments, (void *)CU_LAUNCH_PARAM_BUFFER_SIZE,
                     &set_up.size, (void *)HIP_LAUNCH_PARAM_END};
    return LAUNCHING(REAL(hipLaunchByPtr)(function), HIP, function, set_up.config.gridDim, set_up.config.blockDim,
                     set_up.config.dynamicSmemBytes, set_up.config.stream, NULL, extra);
}

/* Memory */

ALLOCATE(HIP, hipMalloc)
ALLOCATE_ASYNC(HIP, hipMallocAsync, NULL)
ALLOCATE_SPECIAL(HIP, hipMallocManaged)
ALLOCATE_SPECIAL(HIP, hipExtMallocWithFlags)
ALLOCATE_FROM_POOL(HIP, hipMallocFromPoolAsync)
FREE(hipFree)
FREE_ASYNC(hipFreeAsync, NULL)
EXTENT(hipMemGetAddressRange)
SHARE(hipIpcGetMemHandle)

EXPORT int hipMallocPitch(Address *address, size_t *pitch, size_t width, size_t height) {
    if (allocate_rows_guarded(HIP, address, pitch, width, height)) return 0;
    int status = REAL(hipMallocPitch)(address, pitch, width, height);
    return status ?: allocated(HIP, status, address, *pitch * height);
}

EXPORT int hipMemPtrGetInfo(Address address, size_t *size) {
    int status = REAL(hipMemPtrGetInfo)(address, size);
    if (!status) correct_extent(address, NULL, size);
    return status;
}

EXPORT int hipDeviceReset(void) {
    int status = REAL(hipDeviceReset)();
    if (!status) forget_allocations(HIP, current_context(HIP));
    return status;
}

#define COPY_BY_KIND(name, stream) \
    COPY_CALL(name, stream, (Address to, Address from, size_t size, int kind), (to, from, size, kind))
#define COPY_BY_KIND_ASYNC(name, usual)                                                                  \
    COPY_CALL(name, stream ?: usual, (Address to, Address from, size_t size, int kind, Handle stream),   \
              (to, from, size, kind, stream))
COPY_BY_KIND(hipMemcpy, NULL)
COPY_BY_KIND(hipMemcpy_spt, OWN_STREAM)
COPY_BY_KIND_ASYNC(hipMemcpyAsync, NULL)
COPY_BY_KIND_ASYNC(hipMemcpyAsync_spt, OWN_STREAM)
COPY_BY_KIND_ASYNC(hipMemcpyWithStream, NULL)

#define COPIES(name) COPY(name, NULL) COPY_ASYNC(name##Async, NULL)
COPIES(hipMemcpyHtoD)
COPIES(hipMemcpyDtoH)
COPIES(hipMemcpyDtoD)

#define SETS(name, type, unit) SET(name, type, unit) SET_ASYNC(name##Async, type, unit)
SETS(hipMemset, int, 1)
SETS(hipMemsetD8, uint8_t, 1)
SETS(hipMemsetD16, uint16_t, 2)
SETS(hipMemsetD32, int, 4)
SET(hipMemset_spt, int, 1)
SET_ASYNC(hipMemsetAsync_spt, int, 1)
FILL_CALL(hipMemset2D, span(pitch, width, height), (Address to, size_t pitch, int value, size_t width, size_t height),
          (to, pitch, value, width, height))
FILL_CALL(hipMemset2DAsync, span(pitch, width, height),
          (Address to, size_t pitch, int value, size_t width, size_t height, Handle stream),
          (to, pitch, value, width, height, stream))

#define ROWS_PARAMETERS \
    Address to, size_t to_pitch, Address from, size_t from_pitch, size_t width, size_t height, int kind
#define ROWS_ARGUMENTS to, to_pitch, from, from_pitch, width, height, kind
#define COPY_ROWS(name, parameters, arguments)                                         \
    EXPORT int name parameters {                                                       \
        bool fits = may_touch(COPY_FROM, from, span(from_pitch, width, height)) &&     \
                    may_touch(COPY_TO, to, span(to_pitch, width, height));             \
        return fits ? REAL(name) arguments : CUDA_ERROR_INVALID_VALUE;                 \
    }
COPY_ROWS(hipMemcpy2D, (ROWS_PARAMETERS), (ROWS_ARGUMENTS))
COPY_ROWS(hipMemcpy2DAsync, (ROWS_PARAMETERS, Handle stream), (ROWS_ARGUMENTS, stream))
