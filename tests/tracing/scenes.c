/* A host that plays the scenes named on its command line, right and wrong ones, and ignores every error. */
#include "host.h"

#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define SCALE "kernel void scale(global real *y, global const real *x, real a, long n) { y[0] = a * n; }\n"

static const char *source =
    "typedef float real; typedef struct { int a; float b; int c; } triple;\n" SCALE
    "kernel void mixed(global float *y, local float *tile, triple t, float4 v) { tile[0] = v.x; y[0] = t.b; }\n"
    "kernel void sampled(global float4 *y, read_only image2d_t picture, sampler_t how) {}\n"
    "kernel void in_place(global const float *restrict x, global float *restrict y) {}\n"
    "kernel __attribute__((reqd_work_group_size(4, 1, 1))) void fours(global float *y) {}\n";

static H program, y, x;
static float a = 2.5f;
static long n = 5;
static char **rest;

static H named(const char *name) { return clCreateKernel(program, name, NULL); }

static H ready(H kernel) {
    SET(kernel, 0, y), SET(kernel, 1, x), SET(kernel, 2, a), SET(kernel, 3, n);
    return kernel;
}

static H scale(void) { return ready(named("scale")); }

static H mixed(size_t local, size_t triple) {
    struct { int a; float b; int c, more; } t = {1, 2, 3, 4};
    float v[] = {1, 2, 3, 4};
    H kernel = named("mixed");
    SET(kernel, 0, y), clSetKernelArg(kernel, 1, local, NULL), clSetKernelArg(kernel, 2, triple, &t), SET(kernel, 3, v);
    return kernel;
}

static H with(H kernel, U index, size_t size, const void *value) {
    clSetKernelArg(kernel, index, size, value);
    return kernel;
}

static H one_short(H kernel) { return with(with(with(kernel, 0, 8, &y), 1, 8, &x), 3, 8, &n); }

static H linked(void) {
    const char *name = "real.h";
    H header = from_source("typedef float real;\n");
    H units[] = {from_source("float twice(float a) { return 2 * a; }\n"),
                 from_source("#include \"real.h\"\nfloat twice(float);\nkernel void scale(global real *y,"
                             "global const real *x, real a, long n) { y[0] = twice(a); }\n")};
    clCompileProgram(units[0], 0, NULL, "", 0, NULL, NULL, NULL, NULL);
    clCompileProgram(units[1], 0, NULL, "", 1, &header, &name, NULL, NULL);
    return ready(clCreateKernel(clLinkProgram(context, 0, NULL, "", 2, units, NULL, NULL, NULL), "scale", NULL));
}

static H in_pieces(void) {
    const char *pieces[] = {"#include \"real.h\"\nthis is cut off", SCALE};
    size_t lengths[] = {18, 0};
    H made = built(clCreateProgramWithSource(context, 2, pieces, lengths, NULL), "-I include -D WIDTH=8");
    return ready(clCreateKernel(made, "scale", NULL));
}

static H reloaded(void) {
    H small = built(from_source("typedef float real;" SCALE), "");
    size_t size;
    clGetProgramInfo(small, 0x1165, sizeof size, &size, NULL);
    char *binary = malloc(size);
    clGetProgramInfo(small, 0x1166, sizeof binary, &binary, NULL);
    H made = built(clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, NULL), "");
    return ready(clCreateKernel(made, "scale", NULL));
}

static void *churn(void *unused) {
    for (int i = 0; i < 500; i++) {
        H kernel = i % 2 ? scale() : mixed(64, 12), own = buffer(READ_WRITE);
        launch(with(kernel, 0, 8, &own), 4, 4);
        clReleaseKernel(kernel), clReleaseMemObject(own);
    }
    return unused;
}

static void threads(void) {
    pthread_t all[4];
    for (int i = 0; i < 4; i++) pthread_create(&all[i], NULL, churn, NULL);
    for (int i = 0; i < 4; i++) pthread_join(all[i], NULL);
}

static void every_kind(void) {
    size_t region[] = {2048, 1024};
    U format[] = {0x10B5, 0x10DE};
    H part = clCreateSubBuffer(x, 0, 0x1220, region, NULL), none = NULL, kernel = named("sampled");
    H picture = clCreateImage2D(context, READ_ONLY, format, 4, 4, 0, NULL, NULL);
    H how = clCreateSampler(context, 0, 0x1130, 0x1140, NULL);
    launch(with(scale(), 1, 8, &part), 4, 4);
    launch(with(scale(), 1, 8, &none), 4, 0);
    launch(with(scale(), 1, 8, NULL), 4, 4);
    launch(mixed(64, 12), 4, 4);
    launch(with(with(with(kernel, 0, 8, &y), 1, 8, &picture), 2, 8, &how), 4, 4);
    launch(with(with(named("in_place"), 0, 8, &y), 1, 8, &y), 4, 4);
    clEnqueueTask(queue, clCloneKernel(scale(), NULL), 0, NULL, NULL);
    clSetKernelArgSVMPointer(kernel = scale(), 1, clSVMAlloc(context, READ_WRITE, 64, 0));
    launch(kernel, 4, 4);
}

static void all_at_once(void) {
    H kernel;
    clCreateKernelsInProgram(built(from_source("typedef float real;" SCALE), ""), 1, &kernel, NULL);
    launch(one_short(kernel), 4, 4);
}

static void forked(void) {
    H kernel = scale();
    launch(kernel, 4, 4), clFinish(queue);
    if (!fork()) SET(kernel, 4, n), _exit(0);
    wait(NULL);
}

static void loop(void) {
    H kernel = scale();
    for (n = 0; n < 20000; n++) launch(ready(kernel), 4, 4);
}

static void play(const char *scene) {
    H kernel;
    int small = 5;
    double wide = 2.5;
#define SCENE(name, ...) if (!strcmp(scene, name)) { __VA_ARGS__; return; }
    SCENE("good", launch(scale(), 4, 4))
    SCENE("every-kind", every_kind())
    SCENE("threads", threads())
    SCENE("loop", loop())
    SCENE("linked", launch(linked(), 4, 4))
    SCENE("in-pieces", launch(in_pieces(), 4, 4))
    SCENE("reloaded", launch(reloaded(), 4, 4))
    SCENE("corrected", launch(with(with(scale(), 2, 8, &wide), 2, 4, &a), 4, 4))
    SCENE("searched", clCreateKernel(built(from_source("kernel void other() {}"), ""), "scale", NULL), play("good"))
    SCENE("backed-off", launch(kernel = scale(), 1 << 20, 1 << 20), launch(kernel, 4, 4))
    SCENE("retried", launch(kernel = scale(), 4, 3), launch(kernel, 4, 4))
    SCENE("fell-back", built(from_source("not C"), ""), built(from_source("kernel void other() {}"), ""), play("good"))
    SCENE("ragged-2.0",
          launch(ready(clCreateKernel(built(from_source(source), "-cl-std=CL2.0"), "scale", NULL)), 10, 4))
    SCENE("left-to-the-driver", launch(with(named("fours"), 0, 8, &y), 8, 0), launch(scale(), 0, 4))
    SCENE("released", launch(kernel = scale(), 4, 4), clReleaseMemObject(x), launch(kernel, 4, 4))
    SCENE("write-only-input", kernel = buffer(WRITE_ONLY), launch(with(scale(), 1, 8, &kernel), 4, 4))

    SCENE("never-set", launch(one_short(named("scale")), 4, 4))
    SCENE("extra", launch(with(scale(), 4, 4, &small), 4, 4))
    SCENE("extra-and-give-up", with(scale(), 4, 4, &small))
    SCENE("wild-index", launch(with(scale(), -1, 4, (void *)1), 4, 4))
    SCENE("narrow", launch(with(scale(), 3, 4, &small), 4, 4))
    SCENE("wide-typedef", launch(with(scale(), 2, 8, &wide), 4, 4))
    SCENE("long-struct", launch(mixed(64, 16), 4, 4))
    SCENE("int-for-buffer", launch(with(scale(), 1, 4, &small), 4, 4))
    SCENE("long-for-buffer", launch(with(scale(), 1, 8, &n), 4, 4))
    SCENE("buffer-for-long", launch(with(scale(), 3, 8, &x), 4, 4))
    SCENE("buffer-for-local", launch(with(mixed(64, 12), 1, 8, &x), 4, 4))
    SCENE("ragged", launch(scale(), 10, 4), play("good"))
    SCENE("ragged-then-other-work", launch(kernel = scale(), 4, 3), launch(with(kernel, 0, 8, &x), 4, 4))
    SCENE("huge-then-other-work", launch(scale(), 1 << 20, 1 << 20), n++, play("good"))
    SCENE("unbuilt-first", kernel = built(from_source("not C"), ""), built(program, ""),
          clCreateKernel(kernel, "k", NULL))
    SCENE("never-built", clCreateKernel(from_source(source), "scale", NULL), play("good"))
    SCENE("null-kernel", ready(named("scal")))
    SCENE("huge-group", launch(scale(), 1 << 20, 1 << 20))
    SCENE("not-fours", launch(with(named("fours"), 0, 8, &y), 8, 8))
    SCENE("missing", named("scal"), play("good"))
    SCENE("unbuilt", clCreateKernel(built(from_source("not C"), "-DX=1"), "k", NULL), built(program, ""))
    SCENE("all-at-once", all_at_once())
    SCENE("linked-wide", launch(with(linked(), 2, 8, &wide), 4, 4))
    SCENE("in-pieces-wide", launch(with(in_pieces(), 2, 8, &wide), 4, 4))
    SCENE("reloaded-extra", launch(with(reloaded(), 4, 4, &small), 4, 4))
    SCENE("forked", forked())

    SCENE("kill", clFinish(queue), raise(SIGKILL))
    SCENE("exec", clFinish(queue), execv("/proc/self/exe", rest))
    SCENE("abort-compiler", built(from_source("#pragma clang __debug llvm_fatal_error\n"), "-DTILE=4"))
    fprintf(stderr, "no scene %s\n", scene), exit(2);
}

int main(int count, char **words) {
    open_device();
    program = built(from_source(source), "");
    y = buffer(READ_WRITE), x = buffer(READ_ONLY);
    for (rest = words + 1; rest < words + count; rest++) play(*rest);
    return clFinish(queue);
}
