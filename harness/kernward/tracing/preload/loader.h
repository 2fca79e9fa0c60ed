/* Finding the program's own OpenCL, CUDA or HIP library, however it was opened. */
#pragma once

#include "entries.h"

#define EXPORT __attribute__((visibility("default")))

#define ENUMERATE(name) ENTRY_##name,
typedef enum { WRAPPED(ENUMERATE) OPENCL_CALLED(ENUMERATE) ENTRY_COUNT } Entry;

/* NULL where no loaded library has the function. */
void *find_entry(Entry entry);

/* Ends the process, as the dynamic linker would have, where no loaded library has it. */
void *require_entry(Entry entry);

#define REAL(name) ((__typeof__(&name))require_entry(ENTRY_##name))

/* A function of the library that holds `known`, or NULL. */
void *symbol_beside(const void *known, const char *name);

/* This library's function of that name, which from now on passes on to `real`; NULL if it has none. */
void *wrapper_for(const char *name, void *real);
