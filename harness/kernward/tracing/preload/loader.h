/* Finding the program's own OpenCL library, however it was opened. */
#pragma once

#include "opencl.h"

#define EXPORT __attribute__((visibility("default")))

#define ENUMERATE(name) ENTRY_##name,
typedef enum { WRAPPED(ENUMERATE) QUERIES(ENUMERATE) ENTRY_COUNT } Entry;

/* NULL where no loaded library has the function. */
void *find_entry(Entry entry);

/* Ends the process, as the dynamic linker would have, where no loaded library has it. */
void *require_entry(Entry entry);

#define REAL(name) ((__typeof__(&name))require_entry(ENTRY_##name))
