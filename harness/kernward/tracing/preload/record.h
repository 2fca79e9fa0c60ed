/* A process's record: a file of calls, written through a shared mapping so that it outlasts any death.
   calls.py reads it, and lists the words and the text of each kind. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { RECORD_VERSION = 2, PENDING = 1 };

typedef enum {
    START = 1, GAP, EXIT, DEVICE, EXTENSION, SOURCE, BINARY, OPAQUE, BUILD, COMPILE, LINK, LINKED, LOG,
    KERNEL, CLONE, BUFFER, IMAGE, SAMPLER, PIPE, RETAIN, RELEASE, ARGUMENT, LAUNCH, MODULE, FUNCTION, PACKED,
    DISPATCH, FAULT, STRAY, POISONED, TRANSFER, SNAPSHOT, CAPTURED, OMITTED, LACKING,
} Kind;

/* Followed by `size` bytes of text, and padding to a multiple of 8. A kind of 0 ends the file. */
typedef struct {
    uint32_t thread;
    int32_t status;
    uint16_t kind, count;
    uint32_t size;
    uint64_t words[];
} Call;

typedef struct {
    const void *data; /* NULL leaves zeros. */
    size_t size;
} Part;

#define WORD(value) ((uint64_t)(uintptr_t)(value))
#define WORDS(...) (const uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t)
#define PARTS(...) (const Part[]){__VA_ARGS__}, sizeof((Part[]){__VA_ARGS__}) / sizeof(Part)
#define NO_PARTS NULL, 0

/* The call stays writable, so that one recorded as PENDING can be given its status. NULL if it is lost. */
Call *record(Kind kind, int32_t status, const uint64_t *words, size_t count, const Part *parts, size_t pieces);

int32_t settle(Call *call, int32_t status);

static inline void *text_of(Call *call) { return call->words + call->count; }

/* With its terminator. */
Part string(const char *text);

/* What the record leaves out. calls.py words each. */
typedef enum {
    GRAPHS, OLD_LAUNCHES, HOST_MEMORY, SEVERAL_DEVICES, NO_ROOM, SPECIAL_MEMORY, NOT_AWAITED, SHARED_BETWEEN_PROCESSES,
} Omission;

/* Once for each process. */
void omit(Omission omission);

/* Fails, where memcpy would crash, on memory that the process cannot read. */
bool copy_carefully(void *to, const void *from, size_t size);

/* Takes an ARGUMENT back if it repeats what its kernel holds already, as most do in a loop. */
void drop_if_repeated(Call *call);

/* Marks the record as incomplete, and ends it. */
void abandon(int error);
