// The kernels of outside.py. None of them checks or repairs its inputs.

kernel void gather(global float *y, global const float *table, global const int *index, int width, int cut,
                   float factor) {
    const int column = get_global_id(0), row = get_global_id(1);
    y[row * width + column] = factor * table[(cut ? (ushort)index[row] : index[row]) * width + column];
}

kernel void layer_norm(global float *y, global const float *x, global const float *gain, int n, float epsilon,
                       int one_pass) {
    x += get_global_id(0) * n;
    y += get_global_id(0) * n;
    float mean = 0, squares = 0;
    for (int i = 0; i < n; i++) mean += x[i];
    mean /= n;
    const float centre = one_pass ? 0 : mean;
    for (int i = 0; i < n; i++) squares += (x[i] - centre) * (x[i] - centre);
    const float scale = rsqrt(fmax(squares / n - (one_pass ? mean * mean : 0), 0) + epsilon);
    for (int i = 0; i < n; i++) y[i] = (x[i] - mean) * scale * gain[i];
}

// The last of equal maxima, where NumPy gives the first.
kernel void argmax(global int *y, global const float *x, global const int *lengths, int n, int skipped) {
    const int row = get_global_id(0);
    int best = 0;
    for (int i = 1; i < lengths[row] - skipped; i++)
        if (x[row * n + i] >= x[row * n + best]) best = i;
    y[row] = best;
}

// Winograd's F(4, 3) along each axis: a work-item makes a 4 x 4 tile of one channel from 6 x 6 inputs.
constant float BT[6][6] = {{4, 0, -5, 0, 1, 0},  {0, -4, -4, 1, 1, 0}, {0, 4, -4, -1, 1, 0},
                           {0, -2, -1, 2, 1, 0}, {0, 2, -1, -2, 1, 0}, {0, 4, 0, -5, 0, 1}};
constant float G[6][3] = {{1 / 4.f, 0, 0},                {-1 / 6.f, -1 / 6.f, -1 / 6.f}, {-1 / 6.f, 1 / 6.f, -1 / 6.f},
                          {1 / 24.f, 1 / 12.f, 1 / 6.f}, {1 / 24.f, -1 / 12.f, 1 / 6.f}, {0, 0, 1}};
constant float AT[4][6] = {{1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 1}};

kernel void winograd(global float *y, global const float *x, global const float *w, int c, int k, int side,
                     int pad, int out, float last_tap) {
    const int left = 4 * get_global_id(0), top = 4 * get_global_id(1);
    const int image = get_global_id(2) / k, filter = get_global_id(2) % k;
    float products[6][6] = {{0}};
    for (int channel = 0; channel < c; channel++)
        for (int i = 0; i < 36; i++) {
            float tile = 0, taps = 0;
            for (int j = 0; j < 36; j++) {
                const int row = top + j / 6 - pad, column = left + j % 6 - pad;
                if (row >= 0 && row < side && column >= 0 && column < side)
                    tile += BT[i / 6][j / 6] * BT[i % 6][j % 6] * x[((image * c + channel) * side + row) * side + column];
            }
            for (int j = 0; j < 9; j++)
                taps += G[i / 6][j / 3] * G[i % 6][j % 3] * w[(filter * c + channel) * 9 + j] * (j == 8 ? last_tap : 1);
            products[i / 6][i % 6] += tile * taps;
        }
    for (int row = 0; row < min(4, out - top); row++)
        for (int column = 0; column < min(4, out - left); column++) {
            float sum = 0;
            for (int i = 0; i < 36; i++) sum += AT[row][i / 6] * AT[column][i % 6] * products[i / 6][i % 6];
            y[(get_global_id(2) * out + top + row) * out + left + column] = sum;
        }
}
