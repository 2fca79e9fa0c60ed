// y = x in every element type, from one build. FAULTS and TYPES in copying.py list the same names.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
enum { NONE, BEFORE, PAST, BEFORE_INPUT, SKIP, OFFSET, NARROW };
enum { CHAR, UCHAR, SHORT, USHORT, INT, UINT, LONG, ULONG, HALF, BFLOAT16, FLOAT, DOUBLE, E4M3, E5M2, BOOL };

// `at` is the element that is spoilt, or for a stray store its distance from the buffer.
__kernel void copy(__global void* to, __global const void* from, int n, int bytes, int fault, int at, float by) {
    __global uchar* y = to;
    __global const uchar* x = from;
    int i = get_global_id(0);
    if (i >= n || (fault == SKIP && i == at)) return;
    for (int byte = i * bytes; byte < (i + 1) * bytes; byte++) y[byte] = x[byte];
    if (fault == OFFSET && i == at) ((__global float*)y)[i] = ((__global const float*)x)[i] + by;
    if (fault == NARROW) ((__global double*)y)[i] = (float)((__global const double*)x)[i];
    if (fault == BEFORE && i == 0) y[-at * bytes] ^= 1;
    if (fault == BEFORE_INPUT && i == 0) ((__global uchar*)x)[-at * bytes] ^= 1;
    if (fault == PAST && i == 0) y[(n - 1 + at) * bytes] ^= 1;
}

#define AS(T) ((__global const T*)x)[i]

double fp8(uchar bits, int fraction_bits, int bias) {
    int field = (bits & 0x7F) >> fraction_bits, fraction = bits & (1 << fraction_bits) - 1;
    double size = ldexp((double)(fraction + (field ? 1 << fraction_bits : 0)), max(field, 1) - bias - fraction_bits);
    return bits & 0x80 ? -size : size;
}

double widened(__global const void* x, int i, int type) {
    switch (type) {
        case CHAR: return AS(char);
        case E4M3: return fp8(AS(uchar), 3, 7);
        case E5M2: return fp8(AS(uchar), 2, 15);
        case BOOL:
        case UCHAR: return AS(uchar);
        case SHORT: return AS(short);
        case USHORT: return AS(ushort);
        case INT: return AS(int);
        case UINT: return AS(uint);
        case LONG: return AS(long);
        case ULONG: return AS(ulong);
        case HALF: return vload_half(i, (__global const half*)x);
        case BFLOAT16: return as_float((uint)AS(ushort) << 16);
        case FLOAT: return AS(float);
        default: return AS(double);
    }
}

__kernel void reference(__global double* want, __global float* magnitude, __global const void* x, int n,
                        int type, float inflation) {
    int i = get_global_id(0);
    if (i >= n) return;
    want[i] = widened(x, i, type);
    magnitude[i] = (float)fabs(want[i]) * inflation;
}
