// Kernels whose bugs only some sizes, some inputs or stress can show. -DFAULT plants the bug in each.
#include <cstdint>

#ifdef FAULT
constexpr bool fault = true;
#else
constexpr bool fault = false;
#endif

__device__ inline int column() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline int row() { return blockIdx.y * blockDim.y + threadIdx.y; }

__global__ void running_sum(int* y, const int* x, int chunks) {
    __shared__ int tile[50], carry;
    const int t = threadIdx.x;
    if (t == 0) carry = 0;
    for (int chunk = 0; chunk < chunks; chunk++) {
        tile[t] = x[chunk * 50 + t];
        __syncthreads();
        int sum = 0;
        for (int j = 0; j <= t; j++) sum += tile[j];
        y[chunk * 50 + t] = carry + sum;
        if (!fault) __syncthreads();
        if (t == 49) carry += sum;
        __syncthreads();
    }
}

// The mean of four 16-bit pixels, with weights of 11 bits on each axis.
__global__ void halve(uint16_t* y, const uint16_t* x, int w) {
    const uint16_t* p = x + 2 * row() * w + 2 * column();
    int64_t sum = (int64_t)(p[0] + p[1] + p[w] + p[w + 1]) * 1024 * 1024 + (1 << 21);
    if (fault) sum = (int32_t)sum;
    y[row() * w / 2 + column()] = max(sum >> 22, 0l);
}

// A block for each row, and a partial sum for each 256 of its values.
__global__ void rms_norm(float* y, const float* x, int n) {
    __shared__ float parts[4];
    x += blockIdx.x * n, y += blockIdx.x * n;
    const int t = threadIdx.x, count = n / 256;
    if (t < count) {
        float sum = 0;
        for (int j = 0; j < 256; j++) sum += x[t * 256 + j] * x[t * 256 + j];
        parts[t] = sum;
    }
    __syncthreads();
    if (t == 0 && fault)
        for (int half = count / 2; half; half /= 2)
            for (int j = 0; j < half; j++) parts[j] += parts[j + half];
    if (t == 0 && !fault)
        for (int j = 1; j < count; j++) parts[0] += parts[j];
    __syncthreads();
    for (int j = t; j < n; j += blockDim.x) y[j] = x[j] * rsqrtf(parts[0] / n + 1e-6f);
}

__global__ void label_loss(float* y, const float* x, const int* label, int classes) {
    const int i = column(), own = label[i];
    y[i] = own >= 0 && own < classes ? (fault ? 1 : -1) * x[i * classes + own] : 0;
}

__global__ void product_in_eights(float* c, const float* a, const float* b, int n, int k) {
    __shared__ float tile[10][8];
    float sum = 0;
    for (int at = 0; at < k; at += 8) {
        if (column() < 8 && (fault || at + column() < k)) tile[row()][column()] = a[row() * k + at + column()];
        __syncthreads();
        for (int j = at; j < min(at + 8, k); j++) sum += tile[row()][j - at] * b[j * n + column()];
        __syncthreads();
    }
    c[row() * n + column()] = sum;
}

__global__ void total(float* y, const float* x, int n) {
    __shared__ float own[128];
    const int t = threadIdx.x;
    if (t < n || !fault) own[t] = t < n ? x[t] : 0;
    __syncthreads();
    if (t) return;
    float sum = 0;
    for (float value : own) sum += value;
    y[0] = sum;
}

__global__ void long_product(float* c, const float* a, const float* b, int n, int k) {
    float sum = 0;
    for (int j = 0; j < k - fault; j++) sum += a[row() * k + j] * b[j * n + column()];
    c[row() * n + column()] = sum;
}

__global__ void layer_norm(float* y, const float* x, int n) {
    x += column() * n, y += column() * n;
    float mean = 0, squares = 0;
    for (int i = 0; i < n; i++) mean += x[i];
    mean /= n;
    for (int i = 0; i < n; i++) squares += fault ? x[i] * x[i] : (x[i] - mean) * (x[i] - mean);
    const float variance = squares / n - (fault ? mean * mean : 0);
    for (int i = 0; i < n; i++) y[i] = (x[i] - mean) * rsqrtf(variance + 1e-5f);
}

__global__ void softmax(float* y, const float* x, int n) {
    x += column() * n, y += column() * n;
    float top = fault ? 0 : x[0], sum = 0;
    for (int i = 1; i < n && !fault; i++) top = fmaxf(top, x[i]);
    for (int i = 0; i < n; i++) sum += expf(x[i] - top);
    for (int i = 0; i < n; i++) y[i] = expf(x[i] - top) / sum;
}

__global__ void doubled_view(float* y, const float* x, int cols, int row_step, int col_step) {
    y[row() * cols + column()] = 2 * x[fault ? row() * cols + column() : row() * row_step + column() * col_step];
}

__global__ void tiled_product(float* c, const float* a, const float* b, int n) {
    __shared__ float left[8][8], right[8][8];
    const int x = threadIdx.x, y = threadIdx.y, i = row(), j = column();
    float sum = 0;
    for (int at = 0; at < n; at += 8) {
        left[y][x] = a[i * n + at + x];
        right[y][x] = b[(at + y) * n + j];
        __syncthreads();
        for (int term = 0; term < 8; term++) sum += left[y][term] * right[term][x];
        if (!fault) __syncthreads();
    }
    c[i * n + j] = sum;
}

template <int M, int N> __global__ void oblong_product(float* c, const float* a, const float* b, int n, int k) {
    const int i = blockIdx.y * M + threadIdx.y, j = blockIdx.x * (fault ? M : N) + threadIdx.x;
    float sum = 0;
    for (int term = 0; term < k; term++) sum += a[i * k + term] * b[term * n + j];
    c[i * n + j] = sum;
}

// Each warp reverses its share of the tiles. It has no planted twin: warps that meet a barrier unequally
// often could hang a GPU.
__global__ void reverse_tiles(float* y, const float* x, int tiles) {
    __shared__ float stage[64];
    const int t = threadIdx.x, lane = t % 32, warp = column() / 32, warps = gridDim.x * blockDim.x / 32;
    const int first = warp * tiles / warps, last = (warp + 1) * tiles / warps;
    for (int tile = first; tile < first + (tiles + warps - 1) / warps; tile++) {
        if (tile < last) stage[t] = x[tile * 32 + lane];
        __syncthreads();
        if (tile < last) y[tile * 32 + lane] = stage[t ^ 31];
        __syncthreads();
    }
}

__global__ void scaled_product(float* c, const float* a, const float* b, int n, int k, float beta) {
    float sum = 0;
    for (int j = 0; j < k; j++) sum += a[row() * k + j] * b[j * n + column()];
    if (fault || beta != 0) sum += beta * c[row() * n + column()];
    c[row() * n + column()] = sum;
}
