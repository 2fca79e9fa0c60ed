// Add up the partial results of a split product. A team of work-items sums four elements, always in the
// same order, so a result is the same on every run; atomic additions would not give that.
// `team` divides GROUP. Neighbouring items take neighbouring elements.
#include "storage.h"

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void sum_splits(global const float *restrict partial, global out_t *restrict out, int size, int team,
                int k_split)
{
    local float4 shares[GROUP];
    const int item = get_local_id(0), teams = GROUP / team;
    const int4 index = (int)get_group_id(0) * 4 * teams + item % teams + (int4)(0, 1, 2, 3) * teams;
    const int4 at = min(index, (int4)(size - 1));

    float4 sums = 0;
#pragma unroll 4
    for (int split = item / teams; split < k_split; split += team) {
        global const float *copy = partial + split * size;
        sums += (float4)(copy[at.s0], copy[at.s1], copy[at.s2], copy[at.s3]);
    }
    shares[item] = sums;
    barrier(CLK_LOCAL_MEM_FENCE);

    if (item >= teams) return;
    for (int other = item + teams; other < GROUP; other += teams) sums += shares[other];
    if (index.s0 < size) store(out + index.s0, sums.s0);
    if (index.s1 < size) store(out + index.s1, sums.s1);
    if (index.s2 < size) store(out + index.s2, sums.s2);
    if (index.s3 < size) store(out + index.s3, sums.s3);
}
