/* MIOpen's issue 1012: the kernel declares 19 arguments, and the host passes 21 and ignores the errors.
   With -DFIXED it passes 19. */
#include "host.h"

static const char *source =
    "kernel void igemm_wrw(global const float *p_in, global float *p_wei, global const float *p_out,\n"
    "    int hi, int wi, int n, int k, int c, int ho, int wo, int stride_h, int stride_w,\n"
    "    int dilation_h, int dilation_w, int pad_h, int pad_w, int y, int x, int k_split) {\n"
    "  p_wei[get_global_id(0)] = n + k_split;\n"
    "}\n";

int main(void) {
    open_device();
    H kernel = clCreateKernel(built(from_source(source), ""), "igemm_wrw", NULL);
    H buffers[] = {buffer(READ_ONLY), buffer(WRITE_ONLY), buffer(READ_ONLY)};
    int numbers[] = {
        7, 7, 128, 32, 832, 7, 7, 1, 1, 1, 1, 0, 0, 1, 1, 0,
#ifndef FIXED
        1, 7, /* group and ho_padded, which only the fp16 kernels have. */
#endif
    };
    U index = 0;
    for (U i = 0; i < 3; i++) SET(kernel, index++, buffers[i]);
    for (U i = 0; i < sizeof numbers / sizeof *numbers; i++) SET(kernel, index++, numbers[i]);
    launch(kernel, 64, 16);
    float first = 0;
    clEnqueueReadBuffer(queue, buffers[1], 1, 0, sizeof first, &first, 0, NULL, NULL);
    printf("p_wei[0] = %g\n", first);
    return 0;
}
