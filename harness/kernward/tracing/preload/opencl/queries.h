/* Questions to the driver that change nothing. Each has a harmless answer where the driver gives none. */
#pragma once

#include "../loader.h"
#include "../record.h"
#include "opencl.h"

/* The caller frees `data`. A string comes with its terminator. */
Part ask(Entry query, cl_object object, cl_uint what);

/* For an answer of a fixed size; `answer` is left as it is on failure. */
void ask_into(Entry query, cl_object object, cl_uint what, void *answer, size_t size);

/* The device as a word of the record, which by then has its name. */
uint64_t introduced(cl_object device);

void discard(Part part);
