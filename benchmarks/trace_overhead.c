/* Launches a kernel of 19 arguments, all set anew each time, and prints the microseconds for a launch.
   usage: trace_overhead BATCHES CHANGING, where CHANGING of the 16 numbers differ from launch to launch. */
#include "../tests/tracing/host.h"

#include <time.h>

enum { BATCH = 500 };

static const char *source =
    "kernel void k(global float *x, global float *y, global float *z, int a, int b, int c, int d, int e, int f,"
    "int g, int h, int i, int j, int l, int m, int n, int o, int p, int q) {}";

/* The calling thread's own, so that neither the device nor other work on the machine counts. */
static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

int main(int count, char **words) {
    if (count != 3) return 2;
    int batches = atoi(words[1]), changing = atoi(words[2]);
    open_device();
    H kernel = clCreateKernel(built(from_source(source), ""), "k", NULL), memory = buffer(READ_WRITE);
    double start = 0;
    for (int batch = -1; batch < batches; batch++) {
        if (!batch) start = microseconds();
        for (int step = 0; step < BATCH; step++) {
            for (int i = 0; i < 3; i++) SET(kernel, i, memory);
            for (int i = 0; i < 16; i++) SET(kernel, 3 + i, *(i < changing ? &step : &i));
            if (launch(kernel, 1, 1)) return 1;
        }
        clFinish(queue);
    }
    printf("%f\n", (microseconds() - start) / batches / BATCH);
    return 0;
}
