// Right kernels, each with a fault that -DFAULT turns on and that inputs in (-1, 1) mostly hide.
// A work-item takes one row of `n`, or one element.
#define ROW const int row = get_global_id(0); x += row * n;
#define EACH for (int i = 0; i < n; i++)
#ifdef FAULT
#define EITHER(right, wrong) (wrong)
#else
#define EITHER(right, wrong) (right)
#endif

kernel void one_pass_variance(global float *y, global const float *x, int n) {
    ROW
    float mean = 0, squares = 0;
    EACH mean += x[i];
    mean /= n;
    EACH squares += EITHER((x[i] - mean) * (x[i] - mean), x[i] * x[i]);
    const float variance = fmax(squares / n - EITHER(0, mean * mean), 0);
    EACH y[row * n + i] = (x[i] - mean) * rsqrt(variance + 1e-5f);
}

kernel void wrong_epsilon(global float *y, global const float *x, int n) {
    ROW
    float squares = 0;
    EACH squares += x[i] * x[i];
    EACH y[row * n + i] = x[i] * rsqrt(squares / n + EITHER(1e-6f, 1.1e-6f));
}

kernel void no_maximum(global float *y, global const float *x, int n) {
    ROW
    float top = -INFINITY, sum = 0;
    EACH top = EITHER(fmax(top, x[i]), 0);
    EACH sum += exp(x[i] - top);
    y[row] = top + log(sum);
}

kernel void maximum_from_zero(global float *y, global const float *x, int n) {
    ROW
    float top = EITHER(-INFINITY, -1);
    EACH top = fmax(top, x[i] - fabs(x[i]) - fabs(x[0]) / 2);
    y[row] = top;
}

kernel void last_of_equals(global int *y, global const float *x, int n) {
    ROW
    int best = 0;
    EACH if (EITHER(x[i] > x[best], x[i] >= x[best])) best = i;
    y[row] = best;
}

kernel void every_equal_gets_the_gradient(global float *y, global const float *x, int n) {
    ROW
    int best = 0;
    EACH if (x[i] > x[best]) best = i;
    EACH y[row * n + i] = EITHER(i == best, x[i] == x[best]);
}

kernel void halves_away(global char *y, global const float *x, int n) {
    ROW
    EACH y[row * n + i] = convert_char_sat(EITHER(rint(x[i] * 8), round(x[i] * 8)));
}

kernel void halves_away_in_floats(global float *y, global const float *x, int n) {
    ROW
    EACH y[row * n + i] = EITHER(rint(x[i] * 8), round(x[i] * 8)) / 8;
}

// The reference divides by a tenth, so near a tie it may round the other way.
kernel void no_saturation(global char *y, global const float *x, int n) {
    ROW
    EACH y[row * n + i] = EITHER(convert_char_sat_rte(x[i] * 10), convert_int_rte(x[i] * 10));
}

kernel void nan_swallowed(global float *y, global const float *x, int n) {
    ROW
    EACH y[row * n + i] = EITHER(x[i] < 0 ? 0 : x[i], fmax(x[i], 0));
}

kernel void tanh_overflows(global half *y, global const half *x, int n) {
    ROW
    EACH {
        const float value = vload_half(i, x), grown = exp(2 * value);
        vstore_half(EITHER(tanh(value), (grown - 1) / (grown + 1)), row * n + i, y);
    }
}

// The sum of squares fits a half only once the inputs are scaled down.
kernel void sums_in_half(global half *y, global const half *x, int n) {
    ROW
    float sum = 0;
    EACH {
        sum += vload_half(i, x) * vload_half(i, x);
#ifdef FAULT
        vstore_half(sum, row, y);
        sum = vload_half(row, y);
#endif
    }
    vstore_half(sum, row, y);
}

kernel void narrow_product(global int *y, global const int *x, int n) {
    ROW
    int sum = 0;
    EACH sum += EITHER(x[i] * x[i], (ushort)(x[i] * x[i]));
    y[row] = sum;
}

// The angles' own rounding grows with the position.
kernel void rotation(global float *y, global const float *x, int n, float step) {
    ROW
    EACH y[row * n + i] = x[i] * cos((row + 1) * (i + EITHER(0, 0.001f)) * step);
}

// Where the rows are nearly parallel, the result is all rounding.
kernel void cosine_distance(global float *y, global const float *x, int n) {
    ROW
    float product = 0, squares = 0;
    EACH {
        product += x[i] * x[n - 1 - i];
        squares += x[i] * x[i];
    }
    y[row] = 1 - product / (squares + EITHER(1e-8f, 1e-5f));
}

kernel void masked_sum(global float *y, global const float *x, global const uchar *keep, int n) {
    ROW
    float sum = 0;
    EACH sum += EITHER(keep[row * n + i], 1) ? x[i] : 0;
    y[row] = sum;
}

// Floats to E4M3, which has no infinity, and so saturates.
kernel void truncated_fp8(global uchar *y, global const float *x, int n) {
    ROW
    EACH {
        const float size = fmin(fabs(8 * x[i]), 448);
        const int exponent = ilogb(fmax(size, 0x1p-6f));
        const int significand = EITHER(rint(ldexp(size, 3 - exponent)), trunc(ldexp(size, 3 - exponent)));
        y[row * n + i] = (signbit(x[i]) ? 0x80 : 0) + (exponent + 6 << 3) + significand;
    }
}

kernel void short_index(global float *y, global const float *x, global const int *index, int n) {
    const int i = get_global_id(0);
    y[i] = x[EITHER(index[i], (ushort)index[i])];
}

kernel void segment_sums(global float *y, global const float *x, global const int *starts, int n) {
    const int row = get_global_id(0);
    float sum = 0;
    for (int i = starts[row]; i < starts[row + 1] - EITHER(0, 1); i++) sum += x[i];
    y[row] = sum;
}
