// Add up the partial results of a split product. A work-item sums one element, always in the same
// order, so a result is the same on every run; atomic additions would not give that.
#include "storage.h"

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void sum_splits(global const float *restrict partial, global out_t *restrict out, int size, int k_split)
{
    const int index = get_global_id(0);
    if (index >= size) return;
    float sum = 0;
#pragma unroll 8
    for (int split = 0; split < k_split; split++) sum += partial[split * size + index];
    store(out + index, sum);
}
