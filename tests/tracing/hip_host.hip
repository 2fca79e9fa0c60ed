/* A HIP host: hip_host CODE_OBJECT SCENE... It checks a result, which is wrong wherever no kernel runs. */
#include <hip/hip_ext.h>
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstring>
#include <string>

template <class T> __global__ void __launch_bounds__(256) scale(T *y, const T *x, T a, int n) {
    if (threadIdx.x < n) y[threadIdx.x] = a * x[threadIdx.x];
}

__constant__ float table[4];

struct Arguments {
    float *p_in, *p_wei, *p_out;
    int sizes[16];
    int group, ho_padded; /* Only the fp16 kernels had these two. */
    char hidden[40];
};

static hipFunction_t function(hipModule_t module, const char *name) {
    hipFunction_t found = nullptr;
    (void)hipModuleGetFunction(&found, module, name);
    return found;
}

static void launch(hipFunction_t kernel, void *arguments, size_t size, bool in_items = false) {
    void *extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, arguments, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     HIP_LAUNCH_PARAM_END};
    if (in_items) (void)hipExtModuleLaunchKernel(kernel, 100, 1, 1, 64, 1, 1, 0, nullptr, nullptr, extra);
    else (void)hipModuleLaunchKernel(kernel, 4, 1, 1, 64, 1, 1, 0, nullptr, nullptr, extra);
}

static void describe_device() {
    hipDeviceProp_t device;
    hipStream_t stream;
    hipEvent_t event;
    int warp;
    float four[4] = {1, 2, 3, 4}, back[4] = {};
    hipGetDeviceProperties(&device, 0), hipDeviceGetAttribute(&warp, hipDeviceAttributeWarpSize, 0);
    hipStreamCreate(&stream), hipEventCreate(&event), hipEventRecord(event, stream), hipEventSynchronize(event);
    hipMemcpyToSymbol(table, four, sizeof four), hipMemcpyFromSymbol(back, table, 4, 12);
    printf("%s, %d units, warps of %d and %d, %g, %s\n", device.gcnArchName, device.multiProcessorCount,
           device.warpSize, warp, back[0], hipGetErrorName(hipGetLastError()));
}

int main(int count, char **words) {
    float *x, *y, host[100] = {1};
    hipMalloc(&x, sizeof host), hipMalloc(&y, sizeof host);
    hipMemcpy(x, host, sizeof host, hipMemcpyHostToDevice);
    hipModule_t module = nullptr, other = nullptr;
    if (hipModuleLoad(&module, words[1]) != hipSuccess) return 2;
    hipFunction_t wrw = function(module, "igemm_wrw");

    for (int i = 2; i < count; i++) {
        const std::string scene = words[i];
        Arguments packed = {x, y, x, {7, 7, 128, 32, 832}};
        if (scene == "zeros") launch(wrw, &packed, sizeof packed);
        if (scene == "in-items") launch(wrw, &packed, 88, true);
        if (scene == "short") launch(wrw, &packed, 84);
        packed.group = 1, packed.ho_padded = 8;
        if (scene == "extra") launch(wrw, &packed, sizeof packed);
        if (scene == "extra-in-items") launch(wrw, &packed, 96, true);
        if (scene == "padding") {
            struct { float *y; int n, unset; } padded = {y, 3, -1};
            launch(function(module, "clear"), &padded, sizeof padded);
        }
        if (scene == "embedded") scale<<<2, 64>>>(y + 1, x, 2.5f, 50);
        if (scene == "large-block") scale<<<1, 512>>>(y, x, 2.5f, 50);
        if (scene == "much-shared") scale<<<1, 64, 70000>>>(y, x, 2.5f, 50);
        if (scene == "freed") hipFree(x), scale<<<1, 64>>>(y, x + 4, 2.5f, 50);
        if (scene == "copy-past") hipMemcpy(y + 1, host, sizeof host, hipMemcpyHostToDevice);
        if (scene == "fill-past") hipMemset2D(y, 100, 0, 4, 5);
        if (scene == "misspelt") launch(function(module, "igemm_wr"), &packed, 88);
        if (scene == "searched") {
            for (int tries = 0; tries < 2; tries++) hipModuleLoad(&other, words[1]), function(other, "elsewhere");
            hipModuleLoad(&other, words[++i]), launch(function(other, "elsewhere"), &packed, 0);
        }
        if (scene == "graph") hipGraphCreate(new hipGraph_t, 0);
        if (scene == "device") describe_device();
        /* The stand-in's memory is the host's, so the host can do what a wrong kernel would. */
        if (scene == "as-if-past") y[100] = 1, scale<<<1, 64>>>(y, x, 2.5f, 50);
    }
    hipMemcpy(host, y, sizeof host, hipMemcpyDeviceToHost);
    return host[1] != 2.5f;
}
