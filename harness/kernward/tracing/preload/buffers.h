/* What is checked of a buffer under every API: its zones, its poison, and the copies that touch it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t number, size; /* Numbers count from 1 in a process. */
} BufferName;

/* A NaN as a half, a bfloat16, a float and a double. The low word is a signalling float and the whole a
   signalling double, so that arithmetic leaves a mark on them. */
static const uint64_t POISON = 0x7FF57D5A7FA57D5A;

enum { NO_ARGUMENT = 0xFFFF };
typedef enum { COPY_FROM, COPY_TO, FILL, MAP } Transfer;

uint64_t next_number(void);

/* What a buffer's zones hold. It differs between buffers, or `y[n] = x[n]` would change nothing. */
void fill_zone(BufferName buffer, unsigned char *zone, size_t size);

/* Records any change in a zone that begins `offset` bytes from the buffer's start. False if there is one. */
bool check_zone(BufferName buffer, unsigned argument, int64_t offset, const unsigned char *zone, size_t size);

/* A launch ran with no check after it, so a change in a zone may not be the latest launch's doing. */
void mark_unwatched(void);
bool any_unwatched(void);

/* Records poison in what the host has read. `set` says that the host had written the whole buffer. */
void check_poison(BufferName buffer, uint64_t offset, const void *data, size_t size, bool set);

/* Records a transfer that leaves its buffer, or whose buffer is freed. False if it is one. */
bool check_transfer(Transfer transfer, BufferName buffer, uint64_t offset, uint64_t size, bool freed);
