#define _GNU_SOURCE
#include "modules.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>

/* An image in a program or a library is recorded as a place in that file, unless it is small. */
enum { SMALL_IMAGE = 1 << 20, LARGEST_IMAGE = 256 << 20, MOST_ARGUMENT_BYTES = 1 << 16 };

/* Never freed, and nor are a function's name and slots: a launch on another thread may be using them. */
struct Module {
    Api api;
    Part image; /* In the record, or in the program. */
    const char *file;
    uint64_t offset;
    _Atomic bool recorded;
};

typedef struct {
    Range handle;
    Module *module;
} ModuleHandle;

static Ranges modules, functions;

static void keep(Ranges *set, const void *object, size_t size) {
    lock_ranges();
    put_range(set, object, size);
    unlock_ranges();
}

static Module *module_of(Handle handle) {
    ModuleHandle found = {{0}};
    copy_range(&modules, WORD(handle), &found, sizeof found);
    return found.module;
}

static int locate(struct dl_phdr_info *object, size_t size, void *data) {
    Module *module = data;
    (void)size;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++) {
        uint64_t within = WORD(module->image.data) - object->dlpi_addr - part->p_vaddr;
        if (part->p_type != PT_LOAD || part->p_flags & PF_W || within >= part->p_filesz) continue;
        module->file = *object->dlpi_name ? object->dlpi_name : "/proc/self/exe";
        module->offset = part->p_offset + within;
        return 1;
    }
    return 0;
}

/* The module as a word of the record, which by then has its image. */
static uint64_t introduced(Module *module, int status) {
    if (!module || module->recorded) return WORD(module);
    char *path = module->file ? realpath(module->file, NULL) : NULL;
    Part name = string(path), content = module->image;
    if (content.size > (path ? SMALL_IMAGE : LARGEST_IMAGE)) content.size = 0;
    Call *call = record(MODULE, recorded(module->api, status),
                        WORDS(WORD(module), module->api, module->offset, module->image.size), PARTS(name, content));
    if (!module->file) module->image = call ? (Part){(char *)text_of(call) + name.size, content.size} : (Part){0};
    module->recorded = true;
    free(path);
    return WORD(module);
}

static int add_module(Api api, int status, const Handle *handle, Part image) {
    Module *module = calloc(1, sizeof *module);
    if (!module) return status;
    *module = (Module){api, image};
    /* An embedded image stays where it is, and most are never used. */
    if (!dl_iterate_phdr(locate, module) || status) introduced(module, status);
    if (!status) keep(&modules, &(ModuleHandle){{WORD(*handle), 1}, module}, sizeof(ModuleHandle));
    return status;
}

int loaded(Api api, int status, const Handle *module, const void *image) {
    return add_module(api, status, module, image_at(image));
}

int loaded_file(Api api, int status, const Handle *module, const char *path) {
    Part content = read_file(path);
    add_module(api, status, module, content);
    free((void *)content.data);
    return status;
}

int looked_up(Api api, int status, const Handle *handle, Handle owner, const char *name, bool in_library) {
    Module *module = module_of(owner);
    record(KERNEL, recorded(api, status), WORDS(0, status ? introduced(module, 0) : 0, UINT32_MAX),
           PARTS(string(name)));
    Function known;
    if (status || (copy_range(&functions, WORD(*handle), &known, sizeof known) && known.module == module &&
                   known.name && !strcmp(known.name, name)))
        return status;
    keep(&functions, &(Function){{WORD(*handle), 1}, module, strdup(name), in_library}, sizeof(Function));
    return status;
}

void registered(Handle handle, Handle module, const char *name) {
    keep(&functions, &(Function){{WORD(handle), 1}, module_of(module), name}, sizeof(Function));
}

int same_module(int status, const Handle *made, Handle original) {
    if (!status) keep(&modules, &(ModuleHandle){{WORD(*made), 1}, module_of(original)}, sizeof(ModuleHandle));
    return status;
}

int same_function(int status, const Handle *made, Handle original) {
    Function known, former;
    if (status || !copy_range(&functions, WORD(original), &known, sizeof known)) return status;
    if (!copy_range(&functions, WORD(*made), &former, sizeof former) || former.module != known.module)
        keep(&functions, &(Function){{WORD(*made), 1}, known.module, known.name}, sizeof(Function));
    return status;
}

Function described(Api api, Handle handle) {
    Function function = {{WORD(handle), 1}};
    if (copy_range(&functions, WORD(handle), &function, sizeof function) && function.generation == generation)
        return function;
    Slot *slots = malloc(MOST_SLOTS * sizeof *slots);
    function.generation = generation, function.count = -1;
    if (slots && handle && api == CUDA) function.count = ask_cuda(&function, slots);
    if (slots && api == HIP && function.module) {
        const char *arch = options()->dry_run ? options()->arch : NULL;
        function.count = read_slots(function.module->image, arch, function.name, slots);
    }
    for (int i = 0; i < function.count; i++)
        if ((uint64_t)slots[i].offset + slots[i].size > MOST_ARGUMENT_BYTES) function.count = -1;
    size_t size = function.count > 0 ? function.count * sizeof *slots : 0;
    function.slots = realloc(slots, size + 1);
    record(FUNCTION, 0, WORDS(WORD(handle), api, introduced(function.module, 0), function.count >= 0, size),
           PARTS({function.slots, size}, string(function.name)));
    keep(&functions, &function, sizeof function);
    return function;
}
