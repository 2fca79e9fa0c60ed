// Poison for local memory, and a digest that tells whether two runs wrote the same bits.

// WORDS is all the local memory that a group may have. A CPU driver gives each of its threads local memory of
// its own, so there each group waits a while for the `peers` others: one thread must not run them all.
__kernel void poison_local(__global volatile uint* arrived, uint turn, uint peers, uint words, uint pattern) {
    __local volatile uint cells[WORDS];
    for (uint i = get_local_id(0); i < words && i < WORDS; i += get_local_size(0)) cells[i] = pattern;
    if (!peers) return;
    arrived[get_group_id(0)] = turn;
    for (uint peer = 0, patience = 1 << 26; peer < peers && patience; patience--) peer += arrived[peer] == turn;
}

__kernel void digest(__global const uint* memory, ulong first, ulong words, __global ulong* sums) {
    ulong sum = 0;
    for (ulong i = get_global_id(0); i < words; i += get_global_size(0)) {
        sum = (sum ^ memory[first + i]) * 0x9E3779B97F4A7C15ul;
        sum ^= sum >> 29;
    }
    sums[get_global_id(0)] = sum;
}
