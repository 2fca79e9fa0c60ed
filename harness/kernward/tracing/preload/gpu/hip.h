/* What HIP has and CUDA has not, for the wrappers and for the stand-in. */
#pragma once

#include "launches.h"

typedef struct {
    Handle func;
    dim3 gridDim, blockDim;
    void **args;
    size_t sharedMem;
    Handle stream;
} hipLaunchParams;

typedef struct {
    dim3 gridDim, blockDim;
    size_t dynamicSmemBytes;
    Handle stream;
} hipLaunchConfig_t;

/* C++ programs call these two by their mangled names. */
#define EXT_LAUNCH _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j
#define HCC_LAUNCH _Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_

/* The stand-in tells the record of a call that it does not serve. */
void kernward_lacks(const char *name);
