// Inputs, guard zones and the comparison, kept on the device. One build serves every element type.
// Each kernel strides over a whole allocation: `zone` elements of poison, `size` of body, `zone` of poison.
// The Python twins of seeded() and bound() are in inputs.py and bounds.py, and must agree with them.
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

double power_of_two(int exponent) { return as_double((ulong)(1023 + exponent) << 52); }

int bias_of(int bytes, int digits) { return (1 << (8 * bytes - digits - 1)) - 1; }

// The bits of a value that the type holds exactly.
ulong encoded(double value, int bytes, int digits) {
    if (bytes == 8) return as_ulong(value);
    if (bytes == 4) return as_uint((float)value);
    int bias = bias_of(bytes, digits), exponent = max((int)(as_ulong(fabs(value)) >> 52) - 1023, 1 - bias);
    int significand = (int)(fabs(value) * power_of_two(digits - 1 - exponent));
    return (value < 0 ? 1 << (8 * bytes - 1) : 0) + ((exponent + bias - 1) << (digits - 1)) + significand;
}

double decoded(ulong bits, int bytes, int digits) {
    if (digits == UNSIGNED) return (double)bits;
    if (digits == SIGNED) return (double)((long)(bits << (64 - 8 * bytes)) >> (64 - 8 * bytes));
    if (bytes == 8) return as_double(bits);
    if (bytes == 4) return as_float((uint)bits);
    int bias = bias_of(bytes, digits), one = 1 << (digits - 1), sign = 1 << (8 * bytes - 1);
    int field = ((int)bits & (sign - 1)) / one, fraction = (int)bits & (one - 1);
    double size = (field ? one + fraction : fraction) * power_of_two(max(field, 1) - bias - digits + 1);
    // E4M3, with four digits, keeps its last exponent for numbers, all but one.
    if (field == 2 * bias + 1 && (digits != 4 || fraction == one - 1))
        size = as_float(fraction ? 0x7FC00000u : 0x7F800000u);
    return bits & sign ? -size : size;
}

uint mixed(uint bits) {
    bits = (bits ^ bits >> 16) * 0x7FEB352Du;
    bits = (bits ^ bits >> 15) * 0x846CA68Bu;
    return bits ^ bits >> 16;
}

// A `width` of 0 stands for a buffer that is not seeded here.
#define RECIPE uint seed, int width, int is_signed, int odd, ulong base, double unit, int ties
#define SEEDED(position) seeded(position, bytes, digits, seed, width, is_signed, odd, base, unit, ties)

ulong seeded(ulong position, int bytes, int digits, RECIPE) {
    uint bits = mixed((uint)position * 0x9E3779B1u ^ seed ^ (uint)(position >> 32) * 0x85EBCA6Bu);
    ulong hash = (ulong)bits << 32 | mixed(~bits);
    ulong whole = ((is_signed ? (ulong)((long)hash >> (64 - width)) : hash >> (64 - width)) | odd) + base;
    if (digits <= 0) return whole & (~0ul >> (64 - 8 * bytes));
    if (ties) {
        int draw = bits >> 16, power = (bits >> 1 & 0x7FFF) * 7 >> 15;
        whole = (long)(bits & 1 ? ((draw * 7 >> 16) - 3) * 128 : ((draw * 11 >> 16) - 5) * (1 << power));
    }
    return encoded((int)whole * unit, bytes, digits);
}

// Keeps the greatest of floats that are not negative, whose bits are in the same order, in a word's low half.
void keep_greatest(__global ulong* word, float value) {
    if (as_uint(value) > *(__global uint*)word) atomic_max((__global uint*)word, as_uint(value));
}

double bound(double want, double slack, int digits, double smallest_normal) {
    if (digits <= 0) return slack;
    double binade = as_double(as_ulong(fmax(fabs(want) + slack, smallest_normal)) & 0x7FF0000000000000ul);
    return slack + binade * as_double((ulong)(1023 - digits) << 52);
}

__kernel void prepare(__global uchar* memory, ulong zone, ulong size, int bytes, int digits, ulong poison,
                      RECIPE) {
    EACH(i, size + 2 * zone) {
        ulong bits = width && i - zone < size ? SEEDED(i - zone) : poison;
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
                    RECIPE, __global ulong* flags, int flag) {
    EACH(i, 2 * zone) {
        if (load(memory, i < zone ? i : i + size, bytes) != poison) flags[flag] = 1;
    }
    EACH(i, width ? size : 0) {
        if (load(memory, zone + i, bytes) != SEEDED(i)) flags[flag] = 1;
    }
}

// Raises flags[flag] if an output holds poison or a NaN.
__kernel void screen(__global const uchar* memory, ulong zone, ulong size, int bytes, int digits, ulong poison,
                     __global ulong* flags, int flag) {
    EACH(i, size) {
        ulong bits = load(memory, zone + i, bytes);
        if (bits == poison || isnan(decoded(bits, bytes, digits))) flags[flag] = 1;
    }
}

// Keeps the greatest magnitude in report[at].
__kernel void greatest(__global const float* magnitude, ulong size, __global ulong* report, int at) {
    float most = 0;
    EACH(i, size) most = fmax(most, magnitude[i]);
    keep_greatest(report + at, most);
}

// Counts in report[at] the wanted values that an output's type cannot hold.
__kernel void misfits(__global const double* want, ulong size, double least, double most,
                      __global ulong* report, int at) {
    uint count = 0;
    EACH(i, size) count += !(least <= want[i] && want[i] <= most);
    if (count) atomic_add((__global uint*)(report + at), count);
}

// Raises flags[flag] if an output is outside its bound, or the bound is no number. From flags[summary] on
// are the greatest magnitude, the worst error as a share of its bound, and whether the wanted values differ.
__kernel void compare(__global const uchar* memory, ulong zone, ulong size, int bytes, int digits, ulong poison,
                      __global const double* want, __global const float* magnitude, double relative,
                      double absolute, double of_largest, double drift, double chance, double smallest_normal,
                      __global ulong* flags, int flag, int summary) {
    absolute += of_largest * as_float((uint)flags[summary]);
    float worst = 0;
    int varied = 0;
    EACH(i, size) {
        double slack = relative * magnitude[i] + absolute + drift * fmax(fabs(want[i]) - chance * magnitude[i], 0.0);
        double allowed = bound(want[i], slack, digits, smallest_normal);
        double error = fabs(decoded(load(memory, zone + i, bytes), bytes, digits) - want[i]);
        if (!(error <= allowed && isfinite(allowed))) flags[flag] = 1;
        else if (error > worst * allowed) worst = (float)(error / allowed);
        varied |= want[i] != want[0];
    }
    keep_greatest(flags + summary + 1, worst);
    if (varied && !flags[summary + 2]) flags[summary + 2] = 1;
}

// Copies the bits of sixteen elements to report[at...], so that one read brings back every sample.
__kernel void gather(__global const uchar* memory, ulong zone, int bytes, ulong16 positions,
                     __global ulong* report, int at) {
    ulong listed[16];
    vstore16(positions, 0, listed);
    EACH(i, 16) report[at + i] = load(memory, zone + listed[i], bytes);
}
