/* The entry points of CUDA's driver. Its runtime, static or shared, reaches them through cuGetProcAddress. */
#include <stdio.h>
#include <string.h>

#include "launches.h"

enum {
    CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM = 2,
    CU_POINTER_ATTRIBUTE_CONTEXT = 1,
    CU_POINTER_ATTRIBUTE_RANGE_START_ADDR = 11,
    CU_POINTER_ATTRIBUTE_RANGE_SIZE = 12,
    CU_MEMORYTYPE_DEVICE = 2,
    CU_MEMORYTYPE_UNIFIED = 4,
};

typedef struct {
    size_t x, y;
    int type;
    const void *host;
    Address device;
    Handle array;
    size_t pitch;
} Rows;

typedef struct {
    Rows from, to;
    size_t WidthInBytes, Height;
} CUDA_MEMCPY2D;

/* The version of CUDA from which a name means its `_v2`. */
static int second_since(const char *name) {
    return !strcmp(name, "cuGetProcAddress") ? 12000
           : strstr(name, "PrimaryCtx")      ? 11000
           : strstr(name, "Ctx")             ? 4000
                                             : 3020;
}

static int substituted(int status, const char *name, void **function, int version, uint64_t flags) {
    static const char *const suffixes[] = {"_v2_ptds", "_v2_ptsz", "_ptds", "_ptsz", "_v2", ""};
    for (size_t i = 0; !status && function && *function && i < sizeof suffixes / sizeof *suffixes; i++) {
        if (strstr(suffixes[i], "_pt") && !(flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)) continue;
        if (strstr(suffixes[i], "_v2") && version < second_since(name)) continue;
        char symbol[128];
        snprintf(symbol, sizeof symbol, "%s%s", name, suffixes[i]);
        void *wrapper = wrapper_for(symbol, *function);
        if (wrapper) return *function = wrapper, status;
    }
    return status;
}

EXPORT int cuGetProcAddress(const char *name, void **function, int version, uint64_t flags) {
    return substituted(REAL(cuGetProcAddress)(name, function, version, flags), name, function, version, flags);
}

EXPORT int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *found) {
    return substituted(REAL(cuGetProcAddress_v2)(name, function, version, flags, found), name, function, version,
                       flags);
}

/* Modules and functions */

EXPORT int cuModuleLoad(Handle *module, const char *path) {
    return loaded_file(CUDA, REAL(cuModuleLoad)(module, path), module, path);
}

EXPORT int cuModuleLoadData(Handle *module, const void *image) {
    return loaded(CUDA, REAL(cuModuleLoadData)(module, image), module, image);
}

EXPORT int cuModuleLoadDataEx(Handle *module, const void *image, unsigned count, int *keys, void **values) {
    return loaded(CUDA, REAL(cuModuleLoadDataEx)(module, image, count, keys, values), module, image);
}

EXPORT int cuModuleLoadFatBinary(Handle *module, const void *image) {
    return loaded(CUDA, REAL(cuModuleLoadFatBinary)(module, image), module, image);
}

#define LIBRARY_LOAD(name, note)                                                                                    \
    EXPORT int name(Handle *library, const void *code, int *jit_keys, void **jit_values, unsigned jit_count,        \
                    int *keys, void **values, unsigned count) {                                                     \
        return note(CUDA, REAL(name)(library, code, jit_keys, jit_values, jit_count, keys, values, count), library, \
                    code);                                                                                          \
    }
LIBRARY_LOAD(cuLibraryLoadData, loaded)
LIBRARY_LOAD(cuLibraryLoadFromFile, loaded_file)

EXPORT int cuModuleUnload(Handle module) {
    generation++;
    return REAL(cuModuleUnload)(module);
}

EXPORT int cuLibraryUnload(Handle library) {
    generation++;
    return REAL(cuLibraryUnload)(library);
}

EXPORT int cuModuleGetFunction(Handle *function, Handle module, const char *name) {
    return looked_up(CUDA, REAL(cuModuleGetFunction)(function, module, name), function, module, name, false);
}

EXPORT int cuLibraryGetKernel(Handle *kernel, Handle library, const char *name) {
    return looked_up(CUDA, REAL(cuLibraryGetKernel)(kernel, library, name), kernel, library, name, true);
}

EXPORT int cuLibraryGetModule(Handle *module, Handle library) {
    return same_module(REAL(cuLibraryGetModule)(module, library), module, library);
}

EXPORT int cuKernelGetFunction(Handle *function, Handle kernel) {
    return same_function(REAL(cuKernelGetFunction)(function, kernel), function, kernel);
}

/* A launch takes a function or a library's kernel, and NVIDIA's own libraries get theirs unseen. */
int ask_cuda(Function *function, Slot slots[MOST_SLOTS]) {
    Handle handle = (Handle)function->handle.start;
    const char *name = NULL;
    for (int tries = 0; tries < 2 && !name; tries++) {
        int (*get)(const char **, Handle) =
            driver_symbol(CUDA, function->in_library ? "cuKernelGetName" : "cuFuncGetName");
        if (!get || get(&name, handle)) name = NULL, function->in_library ^= true;
    }
    if (name && (!function->name || strcmp(name, function->name)))
        function->name = strdup(name), function->module = NULL;
    int (*place)(Handle, size_t, size_t *, size_t *) =
        driver_symbol(CUDA, function->in_library ? "cuKernelGetParamInfo" : "cuFuncGetParamInfo");
    int count = 0, status = 0;
    for (size_t offset, size; place && count < MOST_SLOTS && !(status = place(handle, count, &offset, &size));)
        slots[count++] = (Slot){offset, size};
    return function->name && status == CUDA_ERROR_INVALID_VALUE ? count : -1;
}

/* Launches */

MODULE_LAUNCH(CUDA, cuLaunchKernel, NULL)
MODULE_LAUNCH(CUDA, cuLaunchKernel_ptsz, OWN_STREAM)
CONFIGURED_LAUNCH(CUDA, cuLaunchKernelEx, NULL)
CONFIGURED_LAUNCH(CUDA, cuLaunchKernelEx_ptsz, OWN_STREAM)
COOPERATIVE_LAUNCH(CUDA, cuLaunchCooperativeKernel, NULL)
COOPERATIVE_LAUNCH(CUDA, cuLaunchCooperativeKernel_ptsz, OWN_STREAM)
LAUNCH_LIST(cuLaunchCooperativeKernelMultiDevice, CUDA_LAUNCH_PARAMS, CUDA, one->function, SIZES_IN(one), one->hStream,
            one->kernelParams)
GRAPH_LAUNCH(cuGraphLaunch)
GRAPH_LAUNCH(cuGraphLaunch_ptsz)
UNSEEN_LAUNCH(cuLaunch, OLD_LAUNCHES, (Handle function), (function))
UNSEEN_LAUNCH(cuLaunchGrid, OLD_LAUNCHES, (Handle function, int x, int y), (function, x, y))
UNSEEN_LAUNCH(cuLaunchGridAsync, OLD_LAUNCHES, (Handle function, int x, int y, Handle stream), (function, x, y, stream))

/* The end of a context */

EXPORT int cuCtxDestroy_v2(Handle context) {
    int status = REAL(cuCtxDestroy_v2)(context);
    if (!status) forget_allocations(CUDA, context);
    return status;
}

/* NULL while it is not active. */
static Handle primary_context(int device) {
    int (*state)(int, unsigned *, int *) = driver_symbol(CUDA, "cuDevicePrimaryCtxGetState");
    int (*retain)(Handle *, int) = driver_symbol(CUDA, "cuDevicePrimaryCtxRetain");
    int (*release)(int) = driver_symbol(CUDA, "cuDevicePrimaryCtxRelease_v2"), active = 0;
    unsigned flags;
    Handle context = NULL;
    if (state && retain && release && !state(device, &flags, &active) && active && !retain(&context, device))
        release(device);
    return context;
}

#define PRIMARY_END(name, always)                                                                           \
    EXPORT int name(int device) {                                                                           \
        Handle context = primary_context(device);                                                           \
        int status = REAL(name)(device);                                                                    \
        if (!status && context && (always || !primary_context(device))) forget_allocations(CUDA, context);  \
        return status;                                                                                      \
    }
PRIMARY_END(cuDevicePrimaryCtxReset, true)
PRIMARY_END(cuDevicePrimaryCtxReset_v2, true)
PRIMARY_END(cuDevicePrimaryCtxRelease, false)
PRIMARY_END(cuDevicePrimaryCtxRelease_v2, false)

/* Memory */

ALLOCATE(CUDA, cuMemAlloc_v2)
ALLOCATE_ASYNC(CUDA, cuMemAllocAsync, NULL)
ALLOCATE_ASYNC(CUDA, cuMemAllocAsync_ptsz, OWN_STREAM)
ALLOCATE_SPECIAL(CUDA, cuMemAllocManaged)
ALLOCATE_FROM_POOL(CUDA, cuMemAllocFromPoolAsync)
ALLOCATE_FROM_POOL(CUDA, cuMemAllocFromPoolAsync_ptsz)
FREE(cuMemFree_v2)
FREE_ASYNC(cuMemFreeAsync, NULL)
FREE_ASYNC(cuMemFreeAsync_ptsz, OWN_STREAM)
EXTENT(cuMemGetAddressRange_v2)
SHARE(cuIpcGetMemHandle)

EXPORT int cuMemAllocPitch_v2(Address *address, size_t *pitch, size_t width, size_t height, unsigned element) {
    if (allocate_rows_guarded(CUDA, address, pitch, width, height)) return 0;
    int status = REAL(cuMemAllocPitch_v2)(address, pitch, width, height, element);
    return status ?: allocated(CUDA, status, address, *pitch * height);
}

static void correct_attribute(int attribute, void *answer, Address address) {
    Allocation found;
    if (attribute == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR) correct_extent(address, answer, NULL);
    if (attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE) correct_extent(address, NULL, answer);
    if (attribute == CU_POINTER_ATTRIBUTE_CONTEXT && find_allocation(address, false, &found) && found.guarded)
        *(Handle *)answer = found.context; /* A mapping belongs to none. */
}

EXPORT int cuPointerGetAttribute(void *answer, int attribute, Address address) {
    int status = REAL(cuPointerGetAttribute)(answer, attribute, address);
    if (!status) correct_attribute(attribute, answer, address);
    return status;
}

EXPORT int cuPointerGetAttributes(unsigned count, int *attributes, void **answers, Address address) {
    int status = REAL(cuPointerGetAttributes)(count, attributes, answers, address);
    for (unsigned i = 0; !status && i < count; i++) correct_attribute(attributes[i], answers[i], address);
    return status;
}

#define COPIES(name, async) \
    COPY(name, NULL) COPY(name##_ptds, OWN_STREAM) COPY_ASYNC(async, NULL) COPY_ASYNC(async##_ptsz, OWN_STREAM)
COPIES(cuMemcpy, cuMemcpyAsync)
COPIES(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2)
COPIES(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2)
COPIES(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2)

#define SETS(name, type)                                                               \
    SET(name##_v2, type, sizeof(type)) SET(name##_v2_ptds, type, sizeof(type))         \
    SET_ASYNC(name##Async, type, sizeof(type)) SET_ASYNC(name##Async_ptsz, type, sizeof(type))
SETS(cuMemsetD8, uint8_t)
SETS(cuMemsetD16, uint16_t)
SETS(cuMemsetD32, uint32_t)

static bool may_touch_rows(Transfer transfer, const Rows *rows, const CUDA_MEMCPY2D *copy) {
    if (rows->type != CU_MEMORYTYPE_DEVICE && rows->type != CU_MEMORYTYPE_UNIFIED) return true;
    return may_touch(transfer, rows->device + rows->y * rows->pitch + rows->x,
                     span(rows->pitch, copy->WidthInBytes, copy->Height));
}

#define COPY_ROWS(name, parameters, arguments)                                                                   \
    EXPORT int name parameters {                                                                                 \
        bool fits =                                                                                              \
            !copy || (may_touch_rows(COPY_FROM, &copy->from, copy) && may_touch_rows(COPY_TO, &copy->to, copy)); \
        return fits ? REAL(name) arguments : CUDA_ERROR_INVALID_VALUE;                                           \
    }
COPY_ROWS(cuMemcpy2D_v2, (const CUDA_MEMCPY2D *copy), (copy))
COPY_ROWS(cuMemcpy2D_v2_ptds, (const CUDA_MEMCPY2D *copy), (copy))
COPY_ROWS(cuMemcpy2DUnaligned_v2, (const CUDA_MEMCPY2D *copy), (copy))
COPY_ROWS(cuMemcpy2DUnaligned_v2_ptds, (const CUDA_MEMCPY2D *copy), (copy))
COPY_ROWS(cuMemcpy2DAsync_v2, (const CUDA_MEMCPY2D *copy, Handle stream), (copy, stream))
COPY_ROWS(cuMemcpy2DAsync_v2_ptsz, (const CUDA_MEMCPY2D *copy, Handle stream), (copy, stream))
