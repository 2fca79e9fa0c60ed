// y = 2x + 1 in three launches, through the scratch buffers t and u.

__kernel void twice(__global T* t, __global const T* x, int n) {
    int i = get_global_id(0);
    if (i < n) t[i] = 2 * x[i];
}

__kernel void plus(__global T* to, __global const T* from, int n, int shift, int term) {
    int i = get_global_id(0);
    if (i < n) to[i] = from[i + shift] + term;
}
