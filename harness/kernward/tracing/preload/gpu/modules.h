/* Modules of device code, and the functions in them. */
#pragma once

#include "driver.h"
#include "images.h"

typedef struct Module Module;

typedef struct {
    Range handle;
    Module *module; /* NULL where its loading was not seen. */
    const char *name;
    bool in_library; /* It is a CUkernel, and no CUfunction. */
    unsigned generation; /* In which it was described. */
    int count;           /* Of its arguments; negative where they are unknown. */
    const Slot *slots;
} Function;

/* Each returns `status`. `module` may be NULL if that is not 0. */
int loaded(Api api, int status, const Handle *module, const void *image);
int loaded_file(Api api, int status, const Handle *module, const char *path);
int looked_up(Api api, int status, const Handle *function, Handle module, const char *name, bool in_library);

/* A kernel that a compiler has embedded. It is recorded only if it is launched, since a library has thousands. */
void registered(Handle function, Handle module, const char *name);

/* The handle that a call has made stands for the same module or function as `original`. */
int same_module(int status, const Handle *made, Handle original);
int same_function(int status, const Handle *made, Handle original);

/* By then the record has its name, its module and its arguments' places. */
Function described(Api api, Handle function);

/* In cuda.c. It sets `name` where the driver gives one, and returns the count or a negative number. */
int ask_cuda(Function *function, Slot slots[MOST_SLOTS]);
