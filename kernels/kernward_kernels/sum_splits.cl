// Add up the partial results of a split product. A team of work-items sums one element, always in the
// same order, so a result is the same on every run; atomic additions would not give that.
// `team` divides GROUP. Neighbouring items take neighbouring elements.
#include "storage.h"

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void sum_splits(global const float *restrict partial, global out_t *restrict out, int size, int team,
                int k_split)
{
    local float shares[GROUP];
    const int item = get_local_id(0), teams = GROUP / team;
    const int index = get_group_id(0) * teams + item % teams;

    float sum = 0;
    if (index < size) {
#pragma unroll 4
        for (int split = item / teams; split < k_split; split += team) sum += partial[split * size + index];
    }
    shares[item] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);

    if (index < size && item < teams) {
        for (int other = item + teams; other < GROUP; other += teams) sum += shares[other];
        store(out + index, sum);
    }
}
