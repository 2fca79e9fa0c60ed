/* An OpenCL host that never looks at its results, with one fault planted by the name of its argument.
   With `right` it uses buffers in every way that guarding must not disturb, and prints what it sees. */
#include "host.h"

int clEnqueueWriteBuffer(H, H, U, size_t, size_t, const void *, U, H *, H *);
int clEnqueueCopyBuffer(H, H, H, size_t, size_t, size_t, U, H *, H *);
int clEnqueueFillBuffer(H, H, const void *, size_t, size_t, size_t, U, H *, H *);
int clEnqueueReadBufferRect(H, H, U, const size_t *, const size_t *, const size_t *, size_t, size_t, size_t, size_t,
                            void *, U, H *, H *);
void *clEnqueueMapBuffer(H, H, U, F, size_t, size_t, U, H *, H *, int *);
int clEnqueueUnmapMemObject(H, H, void *, U, H *, H *);
int clGetMemObjectInfo(H, U, size_t, void *, size_t *);
H clCreateUserEvent(H, int *);
int clSetUserEventStatus(H, int);

enum { N = 1000, USE_HOST = 8, ALLOC_HOST = 16 };

static const char SOURCE[] =
    "kernel void axpby(global float *y, global const float *x, float b, int to, int from) {\n"
    "    int i = get_global_id(0);\n"
    "    y[i + to] = b < 0 ? 2 * x[i + from] : 2 * x[i + from] + b * y[i + to];\n"
    "}\n"
    "kernel void partial_sums(global float *workspace, global const float *x) {\n"
    "    workspace[get_global_id(0)] = x[2 * get_global_id(0)] + x[2 * get_global_id(0) + 1];\n"
    "}\n"
    "kernel void follow(global ulong *table) { table[1] = table[0] > 0; }\n";

static H program, axpby;
static float host[N];

static H floats(F flags, size_t count, void *from) { return clCreateBuffer(context, flags, 4 * count, from, NULL); }

static void set(H y, H x, float b, int to, int from) {
    SET(axpby, 0, y), SET(axpby, 1, x), SET(axpby, 2, b), SET(axpby, 3, to), SET(axpby, 4, from);
}

static void show(H memory, size_t count, U blocking) {
    clEnqueueReadBuffer(queue, memory, blocking, 0, 4 * count, host, 0, NULL, NULL);
    clFinish(queue);
    printf("%g %g\n", host[0], host[count - 1]);
}

static void describe(H memory, H parent) {
    size_t size = 0, offset = 1;
    F flags = 0;
    H associated = memory;
    clGetMemObjectInfo(memory, 0x1101, sizeof flags, &flags, NULL);
    clGetMemObjectInfo(memory, 0x1102, sizeof size, &size, NULL);
    clGetMemObjectInfo(memory, 0x1107, sizeof associated, &associated, NULL);
    clGetMemObjectInfo(memory, 0x1108, sizeof offset, &offset, NULL);
    printf("flags %d, %zu bytes at %zu, parent %s\n", (int)flags, size, offset,
           associated == parent ? "right" : "wrong");
}

static void every_way(H y, H x) {
    int error;
    H part = clCreateSubBuffer(y, 0, 0x1220, (size_t[]){1024, 400}, NULL);
    clCreateSubBuffer(x, WRITE_ONLY, 0x1220, (size_t[]){0, 4}, &error);
    printf("wider access: %d\n", error);
    describe(x, NULL), describe(y, NULL), describe(part, y);
    set(part, x, 1, 0, 0), launch(axpby, 100, 0), show(y, 257, 0);
    clReleaseMemObject(y);
    launch(axpby, 100, 0), show(part, 100, 1);
    clReleaseMemObject(part);

    H mapped = floats(READ_WRITE | ALLOC_HOST, 3, NULL);
    float *view = clEnqueueMapBuffer(queue, mapped, 1, 3, 0, 12, 0, NULL, NULL, NULL);
    printf("aligned: %d\n", (uintptr_t)view % 128 == 0);
    view[0] = view[1] = view[2] = 5;
    clEnqueueUnmapMemObject(queue, mapped, view, 0, NULL, NULL);
    set(mapped, x, 1, 0, 0), launch(axpby, 3, 0);
    clEnqueueCopyBuffer(queue, x, mapped, 8, 8, 4, 0, NULL, NULL);
    clEnqueueFillBuffer(queue, mapped, &(float){9}, 4, 0, 4, 0, NULL, NULL);
    show(mapped, 2, 1), show(mapped, 3, 1);
}

int main(int count, char **words) {
#define IS(name) (count > 1 && !strcmp(words[1], name))
    setvbuf(stdout, NULL, _IOLBF, 0);
    open_device();
    program = built(from_source(SOURCE), "-DUNUSED=1");
    axpby = clCreateKernel(program, "axpby", NULL);
    H sums = clCreateKernel(program, "partial_sums", NULL);
    for (int i = 0; i < N; i++) host[i] = i + 1;
    H x = floats(READ_ONLY | COPY_HOST, N, host), y = floats(READ_WRITE, N, NULL);
    H workspace = floats(READ_WRITE, 10 - IS("short-workspace"), NULL);

    SET(sums, 0, workspace), SET(sums, 1, x), launch(sums, 10, 0), launch(sums, 10, 0);
    set(y, x, IS("unset-output") ? 0 : -1, IS("store-past") - IS("store-before"), IS("load-past"));
    launch(axpby, N - IS("skips-last"), 0);
    show(y, N, 1);

    if (IS("right")) every_way(y, x);
    if (IS("long-part")) return clCreateSubBuffer(y, 0, 0x1220, (size_t[]){3072, 1000}, NULL) != NULL;
    if (IS("copy-past")) clEnqueueCopyBuffer(queue, x, workspace, 0, 0, 44, 0, NULL, NULL);
    if (IS("fill-past")) clEnqueueFillBuffer(queue, workspace, host, 4, 40, 4, 0, NULL, NULL);
    if (IS("rows-past"))
        clEnqueueReadBufferRect(queue, workspace, 1, (size_t[3]){0}, (size_t[3]){0}, (size_t[]){4, 3, 1}, 20, 0, 0, 0,
                                host, 0, NULL, NULL);
    if (IS("unwatched")) {
        H gate = clCreateUserEvent(context, NULL);
        set(floats(USE_HOST, N, host), x, -1, 0, 0);
        clEnqueueNDRangeKernel(queue, axpby, 1, NULL, &(size_t){N}, NULL, 1, &gate, NULL);
        clSetUserEventStatus(gate, 0);
    }
    if (IS("awkward")) {
        H follow = clCreateKernel(program, "follow", NULL), table = floats(COPY_HOST, 4, (void *[]){&follow, NULL});
        SET(follow, 0, table), launch(follow, 1, 0);
        set(y, y, 1, 0, 0), launch(axpby, N, 0);
        set(clCreateSubBuffer(y, 0, 0x1220, (size_t[]){1024, 400}, NULL), y, 1, 0, 300), launch(axpby, 10, 0);
    }
    return clFinish(queue);
}
