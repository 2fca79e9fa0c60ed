// The same faults, for the self-test of stress under CUDA and HIP.
#include "../runtimes/module_api/opencl_c.h"
#include "conditions.cl"
