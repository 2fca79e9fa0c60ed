#include "queries.h"

#include <stdlib.h>
#include <string.h>

typedef cl_int (*Query)(cl_object, cl_uint, size_t, void *, size_t *);

Part ask(Entry query, cl_object object, cl_uint what) {
    Query get = (Query)find_entry(query);
    size_t size = 0;
    if (!get || !object || get(object, what, 0, NULL, &size) != CL_SUCCESS) return (Part){0};
    void *data = calloc(size, 1);
    if (data && get(object, what, size, data, NULL) == CL_SUCCESS) return (Part){data, size};
    free(data);
    return (Part){0};
}

void ask_into(Entry query, cl_object object, cl_uint what, void *answer, size_t size) {
    Query get = (Query)find_entry(query);
    if (get && object) get(object, what, size, answer, NULL);
}

uint64_t introduced(cl_object device) {
    enum { KNOWN = 64 };
    static _Atomic cl_object known[KNOWN];
    static _Atomic unsigned count;
    for (int i = 0; i < KNOWN; i++)
        if (known[i] == device) return WORD(device);
    Part name = ask(ENTRY_clGetDeviceInfo, device, CL_DEVICE_NAME);
    Part driver = ask(ENTRY_clGetDeviceInfo, device, CL_DRIVER_VERSION);
    record(DEVICE, 0, WORDS(WORD(device), name.size), PARTS(name, driver));
    discard(name);
    discard(driver);
    known[count++ % KNOWN] = device;
    return WORD(device);
}

void discard(Part part) { free((void *)part.data); }
