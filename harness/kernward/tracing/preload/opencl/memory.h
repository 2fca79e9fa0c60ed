/* The program's buffers. A guarded one is a sub-buffer of a larger one, which has a zone on either side of it. */
#pragma once

#include "../buffers.h"
#include "../options.h"
#include "../ranges.h"
#include "queries.h"

enum { ZONE = 4096 };

typedef struct {
    Range handle;
    BufferName name; /* A sub-buffer has its parent's. */
    size_t origin, size;
    cl_flags flags;
    cl_object parent; /* As the program sees it. */
    cl_object whole;  /* With the zones. NULL if it is not guarded. */
    unsigned owners;
    bool set, launched;
} Buffer;

bool find_buffer(cl_object handle, Buffer *buffer);

void add_owner(cl_object handle);

/* Releases any memory object, and with a buffer's last owner its zones. */
cl_int release_memory(cl_object handle);

/* The host has written all of it, or a kernel has been given it. */
void mark_buffer(const Buffer *buffer, bool set, bool launched);

/* Waits for the queue. A zone that has changed is recorded, and laid again. */
void check_zones(cl_object queue, const Buffer *buffer, unsigned argument);

/* False while the program holds a user event that it has not set: a wait might then never end. */
bool may_wait(void);
