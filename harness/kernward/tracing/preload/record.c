#define _GNU_SOURCE
#include "record.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "options.h"
#include "ranges.h"

enum { GRAIN = 64 << 10, LARGEST_STEP = 8 << 20, NAME_SIZE = 64, REMEMBERED = 1024, SHORT_CALL = 64 };
static const uint64_t LARGEST_FILE = 4ull << 30;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t configured = PTHREAD_ONCE_INIT;

/* No descriptor stays open, since programs close or count theirs. */
static struct {
    char name[NAME_SIZE];
    Call *start;
    char *chunk;
    uint64_t offset;   /* Of the chunk in the file. */
    size_t size, used; /* Of the chunk. */
    uint64_t forked;   /* A child reads the file up to here, so nothing before it may be taken back. */
    bool abandoned;
} file;

/* What a forked child inherits: the objects in this much of that record. */
static char parent[NAME_SIZE];
static uint64_t inherited;

/* The last argument for a kernel and an index. `epoch` moves on whenever a handle may change its meaning. */
static struct {
    uint64_t epoch;
    char bytes[SHORT_CALL];
} remembered[REMEMBERED];
static uint64_t epoch = 1;

static size_t length_of(size_t count, size_t size) { return sizeof(Call) + 8 * count + round_up(size, 8); }

static void give_up(int error) {
    if (file.start)
        file.start->status = error;
    else if (!file.abandoned)
        fprintf(stderr, "kernward: cannot record process %d in %s: %s\n", getpid(), options()->folder,
                strerror(error));
    file.abandoned = true;
}

/* The kind goes in last: a call that a signal cuts short is not there at all. */
static Call *append(Kind kind, int32_t status, const uint64_t *words, size_t count, const Part *parts,
                    size_t pieces) {
    static __thread uint32_t thread;
    static uint32_t threads;
    Call *call = (Call *)(file.chunk + file.used);
    char *text = (char *)(call->words + count);
    *call = (Call){.thread = thread ? thread : (thread = ++threads), .status = status, .count = count};
    if (count) memcpy(call->words, words, 8 * count);
    for (size_t i = 0; i < pieces; call->size += parts[i++].size)
        if (parts[i].data) memcpy(text + call->size, parts[i].data, parts[i].size);
    __atomic_store_n(&call->kind, kind, __ATOMIC_RELEASE);
    file.used += length_of(count, call->size);
    return call;
}

/* Blocks are reserved first, or a full disk would be a SIGBUS in the program. */
static char *map(uint64_t offset, size_t size) {
    char path[PATH_MAX + NAME_SIZE];
    snprintf(path, sizeof path, "%s/%s", options()->folder, file.name);
    int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (descriptor < 0) return MAP_FAILED;
    int error;
    do error = offset + size > LARGEST_FILE ? EFBIG : posix_fallocate(descriptor, offset, size);
    while (error == EINTR);
    char *chunk = error ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, offset);
    if (!error) error = errno;
    close(descriptor);
    errno = error;
    return chunk;
}

static bool grow(size_t needed) {
    size_t step = file.size < LARGEST_STEP / 2 ? 2 * file.size : LARGEST_STEP;
    size_t size = round_up(needed > step ? needed : step, GRAIN);
    char *chunk = map(file.offset + file.size, size);
    if (chunk == MAP_FAILED) {
        give_up(errno);
        return false;
    }
    if (file.chunk) {
        append(GAP, 0, NULL, 0, PARTS({NULL, file.size - file.used - sizeof(Call)}));
        /* It stays mapped for calls that are still pending, but leaves the program's resident memory. */
        madvise(file.chunk, file.size, MADV_DONTNEED);
    }
    file.offset += file.size;
    file.chunk = chunk, file.size = size, file.used = 0;
    return true;
}

static bool begin_file(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    snprintf(file.name, sizeof file.name, "%012lld%09ld-%d.calls", (long long)now.tv_sec, now.tv_nsec, getpid());
    if (!grow(GRAIN)) return false;
    file.start = append(START, 0, WORDS(RECORD_VERSION, inherited), PARTS({parent, strlen(parent)}));
    return true;
}

static bool make_room(size_t length) {
    if (!*options()->folder || file.abandoned || (!file.start && !begin_file())) return false;
    length += sizeof(Call); /* For the GAP that ends the chunk. */
    return file.used + length <= file.size || grow(length);
}

static void before_fork(void) {
    pthread_mutex_lock(&lock);
    file.forked = file.offset + file.used;
}

static void in_parent(void) { pthread_mutex_unlock(&lock); }

static void in_child(void) {
    if (file.start) {
        strcpy(parent, file.name);
        inherited = file.forked;
    }
    memset(&file, 0, sizeof file);
    pthread_mutex_unlock(&lock);
}

static void configure(void) {
    options();
    pthread_atfork(before_fork, in_parent, in_child);
}

/* Before the program can clear its environment. Another library's constructor may be earlier still. */
static __attribute__((constructor)) void at_load(void) { pthread_once(&configured, configure); }

static __attribute__((destructor)) void at_exit(void) {
    if (file.start) record(EXIT, 0, NULL, 0, NO_PARTS);
}

Call *record(Kind kind, int32_t status, const uint64_t *words, size_t count, const Part *parts, size_t pieces) {
    int saved = errno, cancelling;
    size_t size = 0;
    for (size_t i = 0; i < pieces; i++) size += parts[i].size;
    at_load();
    /* A thread cancelled in open or close would take the lock with it. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
    pthread_mutex_lock(&lock);
    if (count > UINT16_MAX || size > INT32_MAX) give_up(EFBIG);
    Call *call = make_room(length_of(count, size)) ? append(kind, status, words, count, parts, pieces) : NULL;
    if (kind != ARGUMENT && kind != LAUNCH) epoch++;
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(cancelling, &cancelling);
    errno = saved;
    return call;
}

int32_t settle(Call *call, int32_t status) {
    if (call) __atomic_store_n(&call->status, status, __ATOMIC_RELEASE);
    return status;
}

Part string(const char *text) { return (Part){text, (text ? strlen(text) : 0) + 1}; }

void omit(Omission omission) {
    static unsigned said;
    if (!(__atomic_fetch_or(&said, 1u << omission, __ATOMIC_RELAXED) >> omission & 1))
        record(OMITTED, 0, WORDS(omission), NO_PARTS);
}

bool copy_carefully(void *to, const void *from, size_t size) {
    int saved = errno;
    struct iovec here = {to, size}, there = {(void *)from, size};
    bool copied = process_vm_readv(getpid(), &here, 1, &there, 1, 0) == (ssize_t)size;
    errno = saved;
    return copied;
}

void drop_if_repeated(Call *call) {
    size_t length = length_of(call->count, call->size);
    size_t slot = ((call->words[0] * 0x9E3779B97F4A7C15ull >> 40) + call->words[1]) % REMEMBERED;
    pthread_mutex_lock(&lock);
    bool repeated =
        length <= SHORT_CALL && remembered[slot].epoch == epoch && !memcmp(remembered[slot].bytes, call, length);
    bool last = (char *)call + length == file.chunk + file.used;
    if (!repeated) {
        remembered[slot].epoch = length <= SHORT_CALL ? epoch : 0;
        memcpy(remembered[slot].bytes, call, length <= SHORT_CALL ? length : 0);
    } else if (last && file.offset + file.used - length >= file.forked) {
        __atomic_store_n(&call->kind, 0, __ATOMIC_RELAXED);
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        memset(call, 0, length);
        file.used -= length;
    }
    pthread_mutex_unlock(&lock);
}

void abandon(int error) {
    pthread_mutex_lock(&lock);
    give_up(error);
    pthread_mutex_unlock(&lock);
}
