// A stand-in for libamdhip64, compiled against HIP's own headers, so a wrong prototype or number shows.
// Its one gfx90a runs kernels on this CPU: `hipcc` beside this file builds each source a second time, for the
// host, and appends that library's path to the code object. Each thread of a block is a coroutine.
#include <dlfcn.h>
#include <elf.h>
#include <hip/hip_runtime_api.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "thread.h"

namespace {
constexpr size_t MEMORY = size_t(2) << 30, FENCE = size_t(1) << 30, PAGE = 4096, STACK = 32 << 10, SHARED = 64 << 10;
struct Function { void (*call)(void**); Thread* thread; };
struct Fiber { ucontext_t context; bool ended; };

std::map<void*, std::pair<char*, size_t>> mappings;
hipError_t fault = hipSuccess;
sigjmp_buf escape;
ucontext_t scheduler;
Fiber* current;
const Function* running;
void** parameters;

void enter() { running->call(parameters); current->ended = true; }
void barrier() { swapcontext(&current->context, &scheduler); }

void run_block(Thread& thread) {
    static std::vector<char> stacks(1024 * STACK);
    static Fiber fibers[1024];
    const unsigned count = thread.block_size.x * thread.block_size.y * thread.block_size.z;
    for (unsigned round = 0, alive = 1; alive; round++) {
        alive = 0;
        for (unsigned i = 0; i < count; i++) {
            current = &fibers[i];
            if (!round) {
                getcontext(&current->context);
                current->context.uc_stack = {&stacks[i * STACK], 0, STACK};
                current->context.uc_link = &scheduler;
                current->ended = false;
                makecontext(&current->context, enter, 0);
            }
            if (current->ended) continue;
            const Sides size = thread.block_size;
            thread.index = {i % size.x, i / size.x % size.y, i / size.x / size.y};
            swapcontext(&scheduler, &current->context);
            alive += !current->ended;
        }
    }
}

double now() { return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now().time_since_epoch()).count(); }
hipError_t copy(void* to, const void* from, size_t size) { return fault ? fault : (memcpy(to, from, size), hipSuccess); }
template <class T> hipError_t fill(void* to, T value, size_t count) {
    return fault ? fault : (std::fill_n((T*)to, count, value), hipSuccess);
}
}  // namespace

const char* hipGetErrorName(hipError_t error) { return error == hipErrorIllegalAddress ? "hipErrorIllegalAddress" : "hipErrorOther"; }
hipError_t hipRuntimeGetVersion(int* version) { return *version = HIP_VERSION, hipSuccess; }
hipError_t hipSetDevice(int device) { return device ? hipErrorInvalidDevice : hipSuccess; }
hipError_t hipDeviceTotalMem(size_t* bytes, hipDevice_t) { return *bytes = MEMORY, hipSuccess; }
hipError_t hipDeviceGetName(char* text, int size, hipDevice_t) { return strncpy(text, "Stand-in", size), hipSuccess; }
hipError_t hipDeviceGetPCIBusId(char* text, int size, int) { return strncpy(text, "0000:C1:00.0", size), hipSuccess; }

hipError_t hipGetDeviceCount(int* count) {
    if (getenv("STAND_IN_BROKEN")) return hipErrorInsufficientDriver;
    return *count = 1, hipSuccess;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int) {
    strcpy(properties->name, "A stand-in for gfx000");
    return strcpy(properties->gcnArchName, "gfx90a:sramecc+:xnack-"), hipSuccess;
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int) {
    const std::map<hipDeviceAttribute_t, int> known = {
        {hipDeviceAttributeMaxBlockDimX, 1024}, {hipDeviceAttributeMaxBlockDimY, 512}, {hipDeviceAttributeMaxBlockDimZ, 256},
        {hipDeviceAttributeMaxGridDimX, 1 << 30}, {hipDeviceAttributeMaxGridDimY, 1 << 20}, {hipDeviceAttributeMaxGridDimZ, 1 << 10},
        {hipDeviceAttributeMaxThreadsPerBlock, 1024}, {hipDeviceAttributeMultiprocessorCount, 1},
        {hipDeviceAttributeMaxSharedMemoryPerBlock, SHARED}};
    return known.count(attribute) ? (*value = known.at(attribute), hipSuccess) : hipErrorInvalidValue;
}

// Between unmapped pages, as a GPU's large allocations are.
hipError_t hipMalloc(void** pointer, size_t size) {
    if (size > MEMORY) return hipErrorOutOfMemory;
    const size_t mapped = (size + PAGE - 1) / PAGE * PAGE;
    char* start = (char*)mmap(0, mapped + 2 * FENCE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    mprotect(start + FENCE, mapped, PROT_READ | PROT_WRITE);
    mappings[*pointer = start + FENCE] = {start, mapped + 2 * FENCE};
    return fault;
}

hipError_t hipFree(void* pointer) {
    if (!mappings.count(pointer)) abort();
    munmap(mappings[pointer].first, mappings[pointer].second);
    return mappings.erase(pointer), fault;
}

hipError_t hipHostMalloc(void** pointer, size_t size, unsigned) { return hipMalloc(pointer, size); }
hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t to, void* from, size_t size, hipStream_t) { return copy(to, from, size); }
hipError_t hipMemcpyDtoHAsync(void* to, hipDeviceptr_t from, size_t size, hipStream_t) { return copy(to, from, size); }
hipError_t hipMemcpyDtoDAsync(hipDeviceptr_t to, hipDeviceptr_t from, size_t size, hipStream_t) { return copy(to, from, size); }
hipError_t hipMemsetD8Async(hipDeviceptr_t to, unsigned char value, size_t count, hipStream_t) { return fill(to, value, count); }
hipError_t hipMemsetD16Async(hipDeviceptr_t to, unsigned short value, size_t count, hipStream_t) { return fill(to, value, count); }
hipError_t hipMemsetD32Async(hipDeviceptr_t to, int value, size_t count, hipStream_t) { return fill(to, value, count); }
hipError_t hipStreamSynchronize(hipStream_t) { return fault; }
hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned) { return *event = (hipEvent_t) new double, hipSuccess; }
hipError_t hipEventRecord(hipEvent_t event, hipStream_t) { return *(double*)event = now(), fault; }
hipError_t hipEventElapsedTime(float* ms, hipEvent_t start, hipEvent_t end) { return *ms = *(double*)end - *(double*)start, fault; }

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
    const auto* header = (const Elf64_Ehdr*)image;
    if (strncmp((const char*)image, ELFMAG, SELFMAG) || header->e_machine != EM_AMDGPU) return hipErrorInvalidImage;
    const char* path = (const char*)image + header->e_shoff + header->e_shnum * header->e_shentsize;
    *module = *path ? (hipModule_t)dlopen(path, RTLD_NOW) : nullptr;
    return *module ? hipSuccess : hipErrorNoBinaryForGpu;
}

hipError_t hipModuleUnload(hipModule_t module) { return dlclose(module), hipSuccess; }

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
    void* call = dlsym(module, (std::string("call_") + name).c_str());
    if (!call) return hipErrorNotFound;
    return *function = (hipFunction_t) new Function{(void (*)(void**))call, (Thread*)dlsym(module, "this_thread")}, hipSuccess;
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                 unsigned x, unsigned y, unsigned z, unsigned shared, hipStream_t, void** arguments,
                                 void** extra) {
    if (fault) return fault;
    if (!x || !grid_x || x * y * z > 1024) return hipErrorInvalidConfiguration;
    if (shared > SHARED || extra) return hipErrorInvalidValue;
    alignas(16) static char dynamic[SHARED];
    running = (const Function*)function, parameters = arguments;
    Thread& thread = *running->thread = {{}, {}, {x, y, z}, {grid_x, grid_y, grid_z}, shared ? dynamic : nullptr, barrier};
    struct sigaction catcher = {}, former;
    catcher.sa_handler = [](int) { siglongjmp(escape, 1); };
    sigaction(SIGSEGV, &catcher, &former);
    if (sigsetjmp(escape, 1)) fault = hipErrorIllegalAddress;
    for (size_t i = 0; !fault && i < size_t(grid_x) * grid_y * grid_z; i++) {
        thread.block = {unsigned(i % grid_x), unsigned(i / grid_x % grid_y), unsigned(i / grid_x / grid_y)};
        run_block(thread);
    }
    sigaction(SIGSEGV, &former, nullptr);
    return hipSuccess;  // As on a GPU, a fault shows in the next call.
}
