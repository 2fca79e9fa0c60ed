// A 1x1 convolution that sums its channels in tiles of 48. Each fault has a switch.
kernel void tiled(global float* y, global const float* x, global const float* w, int c, int k, int pixels)
{
    const int at = get_global_id(0), pixel = at % pixels, filter = at / pixels % k, image = at / pixels / k;
    int channels = c;
#ifdef DROP_TAIL
    if (c > 48) channels = c / 48 * 48;
#endif
#ifdef SKIP_SINGLE_PIXEL
    if (pixels == 1) return;
#endif
    float sum = 0;
    for (int i = 0; i < channels; i++) sum += x[(image * c + i) * pixels + pixel] * w[filter * c + i];
#ifdef RARE
    if (x[0] > 0.5f) sum += 1;
#endif
    y[at] = sum;
}
