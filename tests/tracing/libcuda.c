/* As much of CUDA's driver as a small host needs, with host memory. Its one kernel, `fill(float *, int)`, sets
   that many floats. Built with -DHOST, this file is that host: it finds every function as CUDA's runtime does. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

typedef struct {
    float *y;
    int n, unset;
} Arguments;

#ifndef HOST
static int fault;
static sigjmp_buf running;

static void on_fault(int number) { siglongjmp(running, number); }

int cuGetProcAddress_v2(const char *name, void **function) {
    char second[99];
    void *self = dlopen("libcuda.so.1", RTLD_LAZY);
    snprintf(second, sizeof second, "%s_v2", name);
    return *function = dlsym(self, second) ?: dlsym(self, name), *function ? 0 : 500;
}

int cuLaunchKernel(void *kernel, int gx, int gy, int gz, int bx, int by, int bz, int shared, void *stream,
                   void **values, void **extra) {
    Arguments given = values ? (Arguments){*(float **)values[0], *(int *)values[1]} : *(Arguments *)extra[1];
    if (fault || bx > 1024) return fault ?: 1;
    signal(SIGSEGV, on_fault);
    if (sigsetjmp(running, 1)) fault = 700;
    else for (int i = 0; i < given.n; i++) given.y[i] = 1;
    return 0;
}

int cuModuleLoadData(void **module) { return *module = malloc(1), 0; }
int cuModuleGetFunction(void **kernel, void *module, const char *name) { return *kernel = strdup(name), 0; }
int cuFuncGetName(const char **name, void *kernel) { return *name = kernel, 0; }
int cuFuncGetParamInfo(void *kernel, size_t i, size_t *at, size_t *size) {
    return *at = 8 * i, *size = 8 - 4 * i, i > 1;
}
int cuCtxGetDevice(int *device) { return *device = 0; }
int cuDeviceGetName(char *name) { return strcpy(name, "NVIDIA Imitation"), 0; }
int cuDeviceTotalMem_v2(size_t *size) { return *size = 1 << 30, 0; }
int cuStreamSynchronize(void) { return fault; }
int cuCtxSynchronize(void) { return fault; }
int cuGraphLaunch(void) { return 0; }
int cuMemAlloc_v2(void **address, size_t size) { return *address = calloc(size + 4096, 1), 0; }
int cuMemFree_v2(void) { return 0; }
int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t size) { return memcpy(to, from, size), fault; }
int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t size) { return memcpy(to, from, size), fault; }
int cuMemsetD32Async(wchar_t *to, wchar_t word, size_t count) { while (count--) *to++ = word; return 0; }
int cuMemGetAllocationGranularity(size_t *size) { return *size = 1 << 16, 0; }
int cuMemAddressReserve(void **start, size_t size) {
    return *start = mmap(0, size, 0, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 0;
}
int cuMemCreate(void) { return 0; }
int cuMemMap(void) { return 0; }
int cuMemSetAccess(void *start, size_t size) { return mprotect(start, size, PROT_READ | PROT_WRITE); }

#else
static int (*get)(const char *, void **, int, uint64_t, int *);

#define CALL(name, ...) ({ int (*function)(); get(#name, (void **)&function, 13000, 0, NULL); function(__VA_ARGS__); })
#define IS(name) (!strcmp(words[1], name))

int main(int count, char **words) {
    get = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2");
    get("cuGetProcAddress", (void **)&get, 12000, 0, NULL);
    void *module, *kernel, *none = NULL;
    float host[100];
    Arguments given = {NULL, 100 + IS("just-past") + 100 * IS("far-past"), -1};
    size_t size = IS("short") ? 8 : sizeof given;
    CALL(cuModuleLoadData, &module, "not readable");
    CALL(cuModuleGetFunction, &kernel, module, "_Z4fillPfi");
    CALL(cuMemAlloc, &given.y, sizeof host);
    if (IS("freed")) CALL(cuMemFree, given.y);
    if (IS("graph")) CALL(cuGraphLaunch, none, none);
    CALL(cuLaunchKernel, kernel, 1, 1, 1, IS("large-block") ? 2048 : 32, 1, 1, 0, none, (void *[]){&given.y, &given.n},
         none);
    CALL(cuLaunchKernel, kernel, 2, 1, 1, 32, 1, 1, 0, none, none,
         (void *[]){(void *)1, &given, (void *)2, &size, NULL});
    return CALL(cuMemcpyDtoHAsync, host, given.y, sizeof host, none) != 0;
}
#endif
