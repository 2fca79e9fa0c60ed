// The planted fault: outside whole blocks of 32 x 32, the sum lacks its last term.
kernel void blocked_gemm(global const float *a, global const float *b, global float *c, int m, int n, int k)
{
    const int row = get_global_id(1), column = get_global_id(0);
    const int ragged = row >= m / 32 * 32 || column >= n / 32 * 32;
    float sum = 0;
    for (int at = 0; at < k - ragged; at++) sum += a[row * k + at] * b[at * n + column];
    c[row * n + column] = sum;
}
