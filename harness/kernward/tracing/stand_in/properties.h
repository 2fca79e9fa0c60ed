/* What hipGetDeviceProperties fills in, under HIP 5 and from HIP 6 on. A run of fields that stay 0 is `other`. */
#pragma once

#include <stddef.h>

typedef struct {
    char name[256];
    size_t totalGlobalMem, sharedMemPerBlock;
    int regsPerBlock, warpSize, maxThreadsPerBlock, maxThreadsDim[3], maxGridSize[3];
    int clockRate, memoryClockRate, memoryBusWidth;
    size_t totalConstMem;
    int major, minor, multiProcessorCount, l2CacheSize, maxThreadsPerMultiProcessor, computeMode, clockInstructionRate;
    unsigned arch;
    int concurrentKernels, other1[3];
    size_t maxSharedMemoryPerMultiProcessor;
    int isMultiGpuBoard, canMapHostMemory, gcnArch;
    char gcnArchName[256];
    int integrated, cooperativeLaunch, other2[8];
    void *other3[2];
    size_t memPitch, textureAlignment, texturePitchAlignment;
    int other4[7], isLargeBar, asicRevision, managedMemory, other5[4];
} hipDeviceProp_t;

typedef struct {
    char name[256], other1[28];
    size_t totalGlobalMem, sharedMemPerBlock;
    int regsPerBlock, warpSize;
    size_t memPitch;
    int maxThreadsPerBlock, maxThreadsDim[3], maxGridSize[3], clockRate;
    size_t totalConstMem;
    int major, minor;
    size_t textureAlignment, texturePitchAlignment;
    int deviceOverlap, multiProcessorCount, other2[2], canMapHostMemory, computeMode, other3[40];
    size_t surfaceAlignment;
    int concurrentKernels, other4[6], unifiedAddressing, memoryClockRate, memoryBusWidth, l2CacheSize, other5;
    int maxThreadsPerMultiProcessor, other6[3];
    size_t sharedMemPerMultiprocessor;
    int regsPerMultiprocessor, managedMemory, other7[8], cooperativeLaunch, other8;
    size_t sharedMemPerBlockOptin;
    int other9[6 + 13 + 63 + 32];
    char gcnArchName[256];
    size_t maxSharedMemoryPerMultiProcessor;
    int clockInstructionRate;
    unsigned arch;
    void *other10[2];
    int other11[4], isLargeBar, asicRevision;
} hipDeviceProp_tR0600;
