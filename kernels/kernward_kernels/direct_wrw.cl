// Backward weights, term by term. A team of work-items sums BLOCK output channels of one tap and
// input channel. `team` is its extent along (image, d, h, w): powers of two, with a product of at
// most GROUP. The members' sums meet in local memory, in a fixed order.
#include "direct.h"

DIRECT_KERNEL void direct_wrw(global const in_t *restrict x, global const in_t *restrict dy,
                              global out_t *restrict dw, CONV_SHAPE(long), long4 team)
{
    local block_t shares[GROUP];
    const long group_c = c / groups, group_k = k / groups;
    const int teams = GROUP / (team.s0 * team.s1 * team.s2 * team.s3);

    // Neighbouring items belong to different teams, which is what channels-last layouts need.
    long rank = get_local_id(0);
    long index = group_number() * teams + take_digit(&rank, teams);
    long4 member, tap;
    member.s3 = take_digit(&rank, team.s3);
    member.s2 = take_digit(&rank, team.s2);
    member.s1 = take_digit(&rank, team.s1);
    member.s0 = rank;
    tap.s0 = take_digit(&index, group_c);
    tap.s3 = take_digit(&index, fil_w);
    tap.s2 = take_digit(&index, fil_h);
    tap.s1 = take_digit(&index, fil_d);
    const long first = take_digit(&index, ceil_div(group_k, BLOCK)) * BLOCK;
    const long g = index;

    block_t sums = 0;
    if (g < groups) {
        // Only the output pixels in [begin, end) put this tap inside the image.
        const long4 shift = (long4)(0, tap.s123) * dilations - pads;
        const long4 begin = (max(-shift, (long4)0) + strides - 1) / strides + member;
        const long4 room = max((long4)(n, in_d, in_h, in_w) - shift, (long4)0);
        const long4 end = min((room + strides - 1) / strides, (long4)(n, out_d, out_h, out_w));
        const long terms = ceil_div(end.s3 - begin.s3, team.s3);

        const long4 x_steps = x_strides.s0234 * strides, dy_steps = y_strides.s0234;
        const long x_start = (g * group_c + tap.s0) * x_strides.s1 + offset_of(shift, x_strides.s0234);
        const long dy_start = g * group_k * y_strides.s1;
        const long4 block = block_offsets(first, group_k, y_strides.s1);
        for (long image = begin.s0; image < end.s0; image += team.s0)
            for (long d = begin.s1; d < end.s1; d += team.s1)
                for (long h = begin.s2; h < end.s2; h += team.s2) {
                    const long4 pixel = (long4)(image, d, h, begin.s3);
                    sums = add_products(sums, terms, x + (x_start + offset_of(pixel, x_steps)),
                                        team.s3 * x_steps.s3, dy + (dy_start + offset_of(pixel, dy_steps)),
                                        block, team.s3 * dy_steps.s3);
                }
    }
    shares[get_local_id(0)] = sums;
    barrier(CLK_LOCAL_MEM_FENCE);

    if (g < groups && get_local_id(0) < teams) {
        for (int other = get_local_id(0) + teams; other < GROUP; other += teams) sums += shares[other];
        dw += offset_of(tap, w_strides.s1234) + (g * group_k + first) * w_strides.s0;
        store_block(dw, w_strides.s0, group_k - first, sums);
    }
}
