// Preloaded, this makes the devices of the first PoCL describe themselves as ROCm's do.
// Kernels still run on the CPU. ROCM_BOARD, ROCM_UNITS and ROCM_KERNEL_GROUP vary the answers. The cards
// seem to share one address, unless ROCM_PARTITIONS gives each a PCI function or ROCM_UUID tells its domain.
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

static int find_loader(struct dl_phdr_info* object, size_t size, void* path) {
    *(const char**)path = object->dlpi_name;
    return strstr(object->dlpi_name, "libOpenCL") != NULL;
}

// pyopencl opens its loader privately, so RTLD_NEXT would not find it.
static void* original(const char* name) {
    static void* loader;
    const char* path;
    if (!loader && dl_iterate_phdr(find_loader, &path)) loader = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    return dlsym(loader, name);
}
#define ORIGINAL(name) ((__typeof__(&name))original(#name))

static int card_number(cl_device_id device) {
    cl_platform_id platforms[16];
    cl_device_id cards[16];
    cl_uint total = 0, count = 0;
    ORIGINAL(clGetPlatformIDs)(16, platforms, &total);
    for (cl_uint each = 0; each < total && !count; each++) {
        char name[256] = "";
        ORIGINAL(clGetPlatformInfo)(platforms[each], CL_PLATFORM_NAME, sizeof name, name, NULL);
        if (strstr(name, "Portable"))
            ORIGINAL(clGetDeviceIDs)(platforms[each], CL_DEVICE_TYPE_ALL, 16, cards, &count);
    }
    while (count && cards[count - 1] != device) count--;
    return (int)count - 1;
}

static const char* setting(const char* name, const char* usual) { return getenv(name) ? getenv(name) : usual; }

static cl_int answer(const void* value, size_t size, void* out, size_t* out_size) {
    if (out) memcpy(out, value, size);
    if (out_size) *out_size = size;
    return CL_SUCCESS;
}
#define NUMBER(type, value) answer(&(type){value}, sizeof(type), out, out_size)
#define STRING(value) answer(value, strlen(value) + 1, out, out_size)

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info query, size_t room, void* out, size_t* out_size) {
    int card = card_number(device);
    unsigned char topology[24] = {[0] = 1, [21] = 2, [23] = getenv("ROCM_PARTITIONS") ? card : 0};
    cl_uint uuid[4] = {card, topology[21], topology[22], topology[23]};
    if (query == CL_DEVICE_UUID_KHR && getenv("ROCM_UUID")) return answer(uuid, sizeof uuid, out, out_size);
    switch (card < 0 ? 0 : query) {
    case CL_DEVICE_TYPE: return NUMBER(cl_device_type, CL_DEVICE_TYPE_GPU);
    case CL_DEVICE_NAME: return STRING("gfx90a:sramecc+:xnack-");
    case CL_DEVICE_VENDOR: return STRING("Advanced Micro Devices, Inc.");
    case CL_DRIVER_VERSION: return STRING("3625.0 (HSA1.1,LC)");
    case CL_DEVICE_EXTENSIONS: return STRING("cl_khr_fp64 cl_amd_device_attribute_query");
    case CL_DEVICE_GLOBAL_MEM_SIZE: return NUMBER(cl_ulong, 64ull << 30);
    case CL_DEVICE_MAX_COMPUTE_UNITS: return NUMBER(cl_uint, atoi(setting("ROCM_UNITS", "104")));
    case CL_DEVICE_MAX_WORK_GROUP_SIZE: return NUMBER(size_t, 256);
    case CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD: return NUMBER(size_t, 1024);
    case CL_DEVICE_BOARD_NAME_AMD: return STRING(setting("ROCM_BOARD", "AMD Instinct MI210"));
    case CL_DEVICE_TOPOLOGY_AMD: return answer(topology, sizeof topology, out, out_size);
    default: return ORIGINAL(clGetDeviceInfo)(device, query, room, out, out_size);
    }
}

// A kernel is built for the size that it requires, and otherwise for 256.
cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info query,
                                size_t room, void* out, size_t* out_size) {
    if (query != CL_KERNEL_WORK_GROUP_SIZE)
        return ORIGINAL(clGetKernelWorkGroupInfo)(kernel, device, query, room, out, out_size);
    size_t sides[3];
    clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof sides, sides, NULL);
    size_t required = sides[0] * sides[1] * sides[2];
    return NUMBER(size_t, required ? required : (size_t)atoi(setting("ROCM_KERNEL_GROUP", "256")));
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t* offset,
                              const size_t* global, const size_t* local, cl_uint waits, const cl_event* events,
                              cl_event* event) {
    cl_device_id device;
    size_t most, items = 1;
    ORIGINAL(clGetCommandQueueInfo)(queue, CL_QUEUE_DEVICE, sizeof device, &device, NULL);
    clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof most, &most, NULL);
    for (cl_uint axis = 0; local && axis < rank; axis++) items *= local[axis];
    if (items > most) return CL_INVALID_WORK_GROUP_SIZE;
    return ORIGINAL(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, global, local, waits, events, event);
}
