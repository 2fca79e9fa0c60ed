/* usage: binary FILE KERNEL ARG...; an ARG is `b` for a buffer, `w` for a write-only one, or a number of bytes. */
#include "host.h"

int main(int count, char **words) {
    static char content[1 << 20], zeros[64];
    char *binary = content;
    size_t size = fread(content, 1, sizeof content, fopen(words[1], "rb"));
    open_device();
    H program = built(clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, NULL), "");
    H kernel = clCreateKernel(program, words[2], NULL);
    for (int i = 3; i < count; i++) {
        H memory = buffer(*words[i] == 'w' ? WRITE_ONLY : READ_WRITE);
        if (atoi(words[i]))
            clSetKernelArg(kernel, i - 3, atoi(words[i]), zeros);
        else
            SET(kernel, i - 3, memory);
    }
    launch(kernel, 64, 64);
    return clFinish(queue);
}
