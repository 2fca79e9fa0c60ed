#define _GNU_SOURCE
#include "loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "options.h"

#define SPELL(name) #name,
#define COUNT(name) +1
static const char *const names[] = {WRAPPED(SPELL) OPENCL_CALLED(SPELL)};
enum { WRAPPED_COUNT = 0 WRAPPED(COUNT) };

static void *_Atomic entries[ENTRY_COUNT];

typedef void *(*Dlsym)(void *, const char *);

static Dlsym system_dlsym(void) {
    static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17", "GLIBC_2.27"};
    static _Atomic Dlsym found;
    for (size_t i = 0; !found && i < sizeof versions / sizeof *versions; i++)
        found = (Dlsym)dlvsym(RTLD_NEXT, "dlsym", versions[i]);
    return found;
}

static const char *file_of(const void *address) {
    Dl_info info;
    return address && dladdr(address, &info) && info.dli_fname ? info.dli_fname : "";
}

static bool same_file(const void *one, const void *other) { return !strcmp(file_of(one), file_of(other)); }

static bool is_ours(const void *address) { return same_file(address, names); }

static bool is_loader(const char *file) {
    return strstr(file, "libOpenCL") || strstr(file, "libcuda.so") || strstr(file, "libamdhip64");
}

static void *symbol_in(const char *file, const char *name) {
    void *library = dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
    if (!library) return NULL;
    void *symbol = system_dlsym()(library, name);
    dlclose(library);
    return symbol;
}

typedef struct {
    int skip;
    char file[PATH_MAX];
} Cursor;

static int copy_file(struct dl_phdr_info *object, size_t size, void *data) {
    Cursor *cursor = data;
    (void)size;
    if (cursor->skip--) return 0;
    snprintf(cursor->file, sizeof cursor->file, "%s", object->dlpi_name);
    return 1;
}

/* One walk for each object, since dlopen inside the walk's callback can deadlock with another thread. */
static void *among_loaded(const char *name, bool loaders_only) {
    Cursor cursor;
    for (int position = 1; cursor.skip = position, dl_iterate_phdr(copy_file, &cursor); position++) {
        void *symbol = !loaders_only || is_loader(cursor.file) ? symbol_in(cursor.file, name) : NULL;
        if (symbol && !is_ours(symbol)) return symbol;
    }
    return NULL;
}

/* The library is held open from now on, or a dlclose would leave the entry dangling. */
static void adopt(Entry entry, void *function) {
    if (function) dlopen(file_of(function), RTLD_LAZY | RTLD_NOLOAD);
    entries[entry] = function;
}

void *find_entry(Entry entry) {
    if (!entries[entry]) {
        int saved = errno;
        void *function = system_dlsym()(RTLD_NEXT, names[entry]);
        if (!function) function = among_loaded(names[entry], true);
        if (!function) function = among_loaded(names[entry], false);
        adopt(entry, function);
        dlerror();
        errno = saved;
    }
    return entries[entry];
}

void *require_entry(Entry entry) {
    void *function = find_entry(entry);
    if (!function) {
        fprintf(stderr, "symbol lookup error: no loaded library has %s\n", names[entry]);
        _exit(127);
    }
    return function;
}

void *symbol_beside(const void *known, const char *name) {
    void *symbol = symbol_in(file_of(known), name);
    dlerror();
    return symbol;
}

static bool is_hip(const char *name) {
    return !strncmp(name, "hip", 3) || !strncmp(name, "__hip", 5) || !strncmp(name, "_Z24hip", 7);
}

static int wrapped_entry(const char *name) {
    if ((name[0] == 'c' && (name[1] == 'l' || name[1] == 'u')) || is_hip(name))
        for (int entry = 0; entry < WRAPPED_COUNT; entry++)
            if (!strcmp(name, names[entry])) return entry;
    return -1;
}

void *wrapper_for(const char *name, void *real) {
    int entry = wrapped_entry(name);
    if (entry < 0) return NULL;
    if (!entries[entry] && !is_ours(real)) adopt(entry, real);
    return symbol_beside(names, name);
}

/* In a dry run, a program that opens the real HIP library by its path is given the stand-in's functions too. */
static __attribute__((noinline)) void *from_stand_in(const char *name) {
    return symbol_beside(system_dlsym()(RTLD_NEXT, "kernward_stand_in"), name);
}

static __attribute__((noinline)) void *substitute(void *library, Entry entry, const void *caller) {
    const char *name = names[entry];
    void *found = system_dlsym()(library, name);
    if (!found) return NULL;
    /* A program that asks whether an API is loaded must not be told so on our account. */
    if (is_ours(found)) return find_entry(entry) ? found : system_dlsym()(RTLD_NEXT, name);
    void *known = entries[entry] ? entries[entry] : system_dlsym()(RTLD_NEXT, name);
    /* A loader or a shim that looks up the layer below it would end up calling itself. */
    bool from_below = is_loader(file_of(caller)) || (known && same_file(caller, known));
    /* Any loader can dispatch any driver's objects. Two other libraries cannot stand in for each other. */
    bool alike = !known || known == found || (is_loader(file_of(known)) && is_loader(file_of(found)));
    if (!from_below && alike) {
        if (!entries[entry]) adopt(entry, known ? known : found);
        found = symbol_in(file_of(names), name);
    }
    dlerror();
    return found;
}

/* dlsym looks at its caller's address for RTLD_NEXT and RTLD_DEFAULT, so the return that calls it must
   compile to a jump. It does at -O2. */
EXPORT void *dlsym(void *library, const char *name) {
    int entry = library == RTLD_NEXT ? -1 : wrapped_entry(name);
    void *served = entry < 0 && is_hip(name) && options()->dry_run ? from_stand_in(name) : NULL;
    if (served) return served;
    if (entry < 0) return system_dlsym()(library, name);
    return substitute(library, entry, __builtin_return_address(0));
}
