/* What guarding and capture do around a launch. Without either, these do nothing. */
#pragma once

#include "memory.h"

typedef struct Watch Watch;

/* A new kernel with `count` arguments, or a clone of `original`. */
void watch_kernel(cl_object kernel, cl_uint count, cl_object original);

void watch_argument(cl_object kernel, cl_uint index, size_t size, const void *value);

Watch *begin_watch(const Call *launch, cl_object queue, cl_object kernel, cl_uint count, const cl_object *events);

/* Waits for the kernel, and returns `status`. */
cl_int end_watch(Watch *watch, cl_int status);
