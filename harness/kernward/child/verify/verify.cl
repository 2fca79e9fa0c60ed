// Inputs, guard zones and the comparison, kept on the device. One build serves every element type.
// Each kernel strides over a whole allocation: `zone` elements of poison, `size` of body, `zone` of poison.
// The Python twins of seeded() and bound() are in seeding.py and bounds.py, and must agree with them.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

// `bytes` is an element's size. `digits` is a float's significand bits, or one of these.
#define UNSIGNED 0
#define SIGNED (-1)
#define EACH(i, count) for (ulong i = get_global_id(0); i < (count); i += get_global_size(0))

ulong load(__global const uchar* memory, ulong i, int bytes) {
    switch (bytes) {
        case 1: return memory[i];
        case 2: return ((__global const ushort*)memory)[i];
        case 4: return ((__global const uint*)memory)[i];
        default: return ((__global const ulong*)memory)[i];
    }
}

ulong seeded(ulong position, uint seed, int bytes, int digits) {
    uint bits = (uint)position * 0x9E3779B1u ^ seed ^ (uint)(position >> 32) * 0x85EBCA6Bu;
    bits = (bits ^ bits >> 16) * 0x7FEB352Du;
    bits = (bits ^ bits >> 15) * 0x846CA68Bu;
    bits ^= bits >> 16;
    if (digits == UNSIGNED) return bits >> 24;
    if (digits == SIGNED) return (ulong)(long)((int)bits >> 24) & (~0ul >> (64 - 8 * bytes));
    int kept = min(digits, 24);
    float value = (float)((int)bits >> (31 - kept) | 1) * as_float((127 - kept) << 23);
    uint word = as_uint(value);
    switch (digits) {
        case 8: return word >> 16;
        case 11: return (word >> 16 & 0x8000) | (((word & 0x7FFFFFFF) >> 13) - (112 << 10));
        case 24: return word;
        default: return as_ulong((double)value * (1.0 - 0x1p-28));
    }
}

double decoded(__global const uchar* memory, ulong i, int bytes, int digits) {
    ulong bits = load(memory, i, bytes);
    switch (digits) {
        case UNSIGNED: return (double)bits;
        case SIGNED: return (double)((long)(bits << (64 - 8 * bytes)) >> (64 - 8 * bytes));
        case 8: return as_float((uint)bits << 16);
        case 11: return vload_half(i, (__global const half*)memory);
        case 24: return as_float((uint)bits);
        default: return as_double(bits);
    }
}

double bound(double want, double slack, int digits, double smallest_normal) {
    if (digits <= 0) return slack;
    double binade = as_double(as_ulong(fmax(fabs(want) + slack, smallest_normal)) & 0x7FF0000000000000ul);
    return slack + binade * as_double((ulong)(1023 - digits) << 52);
}

__kernel void prepare(__global uchar* memory, ulong zone, ulong size, int bytes, int digits, ulong poison,
                      int is_seeded, uint seed) {
    EACH(i, size + 2 * zone) {
        ulong bits = is_seeded && i - zone < size ? seeded(i - zone, seed, bytes, digits) : poison;
        switch (bytes) {
            case 1: memory[i] = bits; break;
            case 2: ((__global ushort*)memory)[i] = bits; break;
            case 4: ((__global uint*)memory)[i] = bits; break;
            default: ((__global ulong*)memory)[i] = bits;
        }
    }
}

// Raises flags[flag] if a zone changed, or the body of an input.
__kernel void audit(__global const uchar* memory, ulong zone, ulong size, int bytes, int digits, ulong poison,
                    int is_input, uint seed, __global ulong* flags, int flag) {
    EACH(i, 2 * zone) {
        if (load(memory, i < zone ? i : i + size, bytes) != poison) flags[flag] = 1;
    }
    EACH(i, is_input ? size : 0) {
        if (load(memory, zone + i, bytes) != seeded(i, seed, bytes, digits)) flags[flag] = 1;
    }
}

// Raises flags[flag] if an output holds poison or a NaN.
__kernel void screen(__global const uchar* memory, ulong zone, ulong size, int bytes, int digits, ulong poison,
                     __global ulong* flags, int flag) {
    EACH(i, size) {
        if (load(memory, zone + i, bytes) == poison || isnan(decoded(memory, zone + i, bytes, digits))) flags[flag] = 1;
    }
}

// Raises flags[flag] if an output is outside its bound, or the bound is no number.
__kernel void compare(__global const uchar* memory, ulong zone, ulong size, int bytes, int digits, ulong poison,
                      __global const double* want, __global const float* magnitude, double relative,
                      double absolute, double smallest_normal, __global ulong* flags, int flag) {
    EACH(i, size) {
        double allowed = bound(want[i], relative * magnitude[i] + absolute, digits, smallest_normal);
        double error = fabs(decoded(memory, zone + i, bytes, digits) - want[i]);
        if (!(error <= allowed && isfinite(allowed))) flags[flag] = 1;
    }
}

// Copies the bits of sixteen elements to report[at...], so that one read brings back every sample.
__kernel void gather(__global const uchar* memory, ulong zone, int bytes, ulong16 positions,
                     __global ulong* report, int at) {
    ulong listed[16];
    vstore16(positions, 0, listed);
    EACH(i, 16) report[at + i] = load(memory, zone + listed[i], bytes);
}
