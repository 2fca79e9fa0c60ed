/* A client of rocSPARSE: it sorts a small matrix, and multiplies it with a vector. */
#include <hip/hip_runtime_api.h>
#include <rocsparse/rocsparse.h>
#include <stdio.h>

#define MUST(call) \
    if (call) return puts(#call " failed"), 2

static void *on_device(const void *host, size_t size) {
    void *memory;
    hipMalloc(&memory, size);
    hipMemcpy(memory, host, size, hipMemcpyHostToDevice);
    return memory;
}
#define COPY(array) on_device(array, sizeof array)

int main(void) {
    const int starts[] = {0, 2, 3, 4}, columns[] = {2, 0, 1, 2};
    const float values[] = {1, 2, 3, 4}, vector[] = {1, 1, 1}, one = 1, zero = 0;
    int *rows = COPY(starts), *indices = COPY(columns), *order = COPY(columns);
    float *entries = COPY(values), *x = COPY(vector), *y = COPY(vector), result[3];
    rocsparse_handle handle;
    rocsparse_mat_descr matrix;
    size_t size;
    void *workspace;
    MUST(rocsparse_create_handle(&handle));
    MUST(rocsparse_create_mat_descr(&matrix));
    MUST(rocsparse_scsrmv(handle, rocsparse_operation_none, 3, 3, 4, &one, matrix, entries, rows, indices, NULL, x,
                          &zero, y));
    MUST(rocsparse_create_identity_permutation(handle, 4, order));
    MUST(rocsparse_csrsort_buffer_size(handle, 3, 3, 4, rows, indices, &size));
    MUST(hipMalloc(&workspace, size));
    MUST(rocsparse_csrsort(handle, 3, 3, 4, matrix, rows, indices, order, workspace));
    hipMemcpy(result, y, sizeof result, hipMemcpyDeviceToHost);
    return result[0] != 3;
}
