/* The calls that the library defines. Each passes on to the function of the same name in the program's driver. */
#pragma once

#define OPENCL_WRAPPED(X)                                                                                     \
    X(clCreateProgramWithSource) X(clCreateProgramWithBinary) X(clCreateProgramWithIL)                        \
    X(clCreateProgramWithBuiltInKernels) X(clBuildProgram) X(clCompileProgram) X(clLinkProgram)               \
    X(clCreateKernel) X(clCreateKernelsInProgram) X(clCloneKernel) X(clSetKernelArg)                          \
    X(clSetKernelArgSVMPointer) X(clEnqueueNDRangeKernel) X(clEnqueueTask) X(clCreateBuffer)                  \
    X(clCreateBufferWithProperties) X(clCreateSubBuffer) X(clCreateImage) X(clCreateImage2D)                  \
    X(clCreateImage3D) X(clCreateImageWithProperties) X(clCreatePipe) X(clCreateSampler)                      \
    X(clCreateSamplerWithProperties) X(clRetainMemObject) X(clReleaseMemObject) X(clRetainSampler)            \
    X(clReleaseSampler) X(clGetExtensionFunctionAddressForPlatform) X(clGetMemObjectInfo)                     \
    X(clCreateUserEvent) X(clSetUserEventStatus) X(clEnqueueReadBuffer) X(clEnqueueWriteBuffer)               \
    X(clEnqueueCopyBuffer) X(clEnqueueFillBuffer) X(clEnqueueMapBuffer) X(clEnqueueReadBufferRect)            \
    X(clEnqueueWriteBufferRect) X(clEnqueueCopyBufferRect)

/* These it only makes. */
#define OPENCL_CALLED(X)                                                                                      \
    X(clGetDeviceInfo) X(clGetContextInfo) X(clGetCommandQueueInfo) X(clGetProgramInfo)                       \
    X(clGetProgramBuildInfo) X(clGetKernelInfo) X(clCreateCommandQueue) X(clReleaseCommandQueue) X(clFinish)

/* A call with its twin for programs in which each thread has a default stream of its own. */
#define PTDS(X, name) X(name) X(name##_ptds)
#define PTSZ(X, name) X(name) X(name##_ptsz)
#define SPT(X, name) X(name) X(name##_spt)

#define CUDA_WRAPPED(X)                                                                                       \
    X(cuGetProcAddress) X(cuGetProcAddress_v2) X(cuModuleLoad) X(cuModuleLoadData) X(cuModuleLoadDataEx)      \
    X(cuModuleLoadFatBinary) X(cuModuleUnload) X(cuModuleGetFunction) X(cuLibraryLoadData)                    \
    X(cuLibraryLoadFromFile) X(cuLibraryUnload) X(cuLibraryGetKernel) X(cuLibraryGetModule)                   \
    X(cuKernelGetFunction) PTSZ(X, cuLaunchKernel) PTSZ(X, cuLaunchKernelEx)                                  \
    PTSZ(X, cuLaunchCooperativeKernel) X(cuLaunchCooperativeKernelMultiDevice) PTSZ(X, cuGraphLaunch)         \
    X(cuLaunch) X(cuLaunchGrid) X(cuLaunchGridAsync) X(cuCtxDestroy_v2) X(cuDevicePrimaryCtxReset)            \
    X(cuDevicePrimaryCtxReset_v2) X(cuDevicePrimaryCtxRelease) X(cuDevicePrimaryCtxRelease_v2)                \
    X(cuMemAlloc_v2) X(cuMemAllocPitch_v2) X(cuMemAllocManaged) PTSZ(X, cuMemAllocAsync)                      \
    PTSZ(X, cuMemAllocFromPoolAsync) X(cuMemFree_v2) PTSZ(X, cuMemFreeAsync) X(cuMemGetAddressRange_v2)       \
    X(cuPointerGetAttribute) X(cuPointerGetAttributes) X(cuIpcGetMemHandle) PTDS(X, cuMemcpy)                 \
    PTDS(X, cuMemcpyHtoD_v2) PTDS(X, cuMemcpyDtoH_v2) PTDS(X, cuMemcpyDtoD_v2) PTSZ(X, cuMemcpyAsync)         \
    PTSZ(X, cuMemcpyHtoDAsync_v2) PTSZ(X, cuMemcpyDtoHAsync_v2) PTSZ(X, cuMemcpyDtoDAsync_v2)                 \
    PTDS(X, cuMemcpy2D_v2) PTDS(X, cuMemcpy2DUnaligned_v2) PTSZ(X, cuMemcpy2DAsync_v2) PTDS(X, cuMemsetD8_v2) \
    PTDS(X, cuMemsetD16_v2) PTDS(X, cuMemsetD32_v2) PTSZ(X, cuMemsetD8Async) PTSZ(X, cuMemsetD16Async)        \
    PTSZ(X, cuMemsetD32Async)

#define HIP_WRAPPED(X)                                                                                        \
    X(hipGetProcAddress) X(__hipRegisterFatBinary) X(__hipRegisterFunction) X(hipModuleLoad)                  \
    X(hipModuleLoadData) X(hipModuleLoadDataEx) X(hipModuleGetFunction) X(hipGetFuncBySymbol)                 \
    SPT(X, hipLaunchKernel) SPT(X, hipLaunchCooperativeKernel) X(hipExtLaunchKernel) X(hipLaunchKernelExC)    \
    X(hipModuleLaunchKernel) X(hipModuleLaunchCooperativeKernel) X(hipDrvLaunchKernelEx)                      \
    X(hipExtModuleLaunchKernel) X(hipHccModuleLaunchKernel)                                                   \
    X(_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j)        \
    X(_Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_)         \
    X(hipLaunchCooperativeKernelMultiDevice) X(hipExtLaunchMultiKernelMultiDevice)                            \
    X(hipModuleLaunchCooperativeKernelMultiDevice) X(hipConfigureCall) X(hipSetupArgument) X(hipLaunchByPtr)  \
    SPT(X, hipGraphLaunch) X(hipDeviceReset) X(hipMalloc) X(hipMallocPitch) X(hipMallocManaged)               \
    X(hipExtMallocWithFlags) X(hipMallocAsync) X(hipMallocFromPoolAsync) X(hipFree) X(hipFreeAsync)           \
    X(hipMemGetAddressRange) X(hipMemPtrGetInfo) X(hipIpcGetMemHandle) SPT(X, hipMemcpy)                      \
    SPT(X, hipMemcpyAsync) X(hipMemcpyWithStream) X(hipMemcpyHtoD) X(hipMemcpyDtoH) X(hipMemcpyDtoD)          \
    X(hipMemcpyHtoDAsync) X(hipMemcpyDtoHAsync) X(hipMemcpyDtoDAsync) X(hipMemcpy2D) X(hipMemcpy2DAsync)      \
    SPT(X, hipMemset) SPT(X, hipMemsetAsync) X(hipMemsetD8) X(hipMemsetD16) X(hipMemsetD32)                   \
    X(hipMemsetD8Async) X(hipMemsetD16Async) X(hipMemsetD32Async) X(hipMemset2D) X(hipMemset2DAsync)

#define WRAPPED(X) OPENCL_WRAPPED(X) CUDA_WRAPPED(X) HIP_WRAPPED(X)
