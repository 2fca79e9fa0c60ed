// One work-item for each output. `direction` is MIOpenDriver's: 1 computes y, 2 x and 4 the weights.
__kernel void conv(__global float* x, __global float* weights, __global float* y, int n, int c, int h, int w,
                   int k, int r, int direction, int outputs) {
    int at = get_global_id(0), ho = h - r + 1, wo = w - r + 1;
    if (at >= outputs) return;
    float sum = 0;
    if (direction == 1) {
        int column = at % wo, row = at / wo % ho, filter = at / (wo * ho) % k, image = at / (wo * ho * k);
        for (int tap = 0; tap < c * r * r; tap++)
            sum += x[((image * c + tap / (r * r)) * h + row + tap / r % r) * w + column + tap % r] *
                   weights[filter * c * r * r + tap];
        y[at] = sum;
    } else if (direction == 2) {
        int channel = at / (w * h) % c, image = at / (w * h * c);
        for (int tap = 0; tap < k * r * r; tap++) {
            int filter = tap / (r * r), row = at / w % h - tap / r % r, column = at % w - tap % r;
            if (row >= 0 && row < ho && column >= 0 && column < wo)
                sum += y[((image * k + filter) * ho + row) * wo + column] *
                       weights[(filter * c + channel) * r * r + tap % (r * r)];
        }
        x[at] = sum;
    } else {
        int channel = at / (r * r) % c, filter = at / (r * r * c);
        for (int pixel = 0; pixel < n * ho * wo; pixel++) {
            int column = pixel % wo, row = pixel / wo % ho, image = pixel / (wo * ho);
            sum += x[((image * c + channel) * h + row + at / r % r) * w + column + at % r] *
                   y[((image * k + filter) * ho + row) * wo + column];
        }
        weights[at] = sum;
    }
}
