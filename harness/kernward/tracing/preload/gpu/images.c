#define _GNU_SOURCE
#include "images.h"

#include <dlfcn.h>
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char BUNDLE[] = "__CLANG_OFFLOAD_BUNDLE__", COMPRESSED[] = "CCOB";
enum { CUDA_WRAPPER = 0x466243B1, HIP_WRAPPER = 0x48495046, MOST_MEMBERS = 4096, AMDGPU_METADATA = 32 };
static const uint32_t FAT_BINARY = 0xBA55ED50;

/* A little-endian number, or 0 beyond the end. */
static uint64_t number_at(Part part, uint64_t offset, size_t size) {
    uint64_t number = 0;
    if (offset <= part.size && size <= part.size - offset) memcpy(&number, (const char *)part.data + offset, size);
    return number;
}

static Part slice(Part part, uint64_t offset, uint64_t size) {
    return offset <= part.size && size <= part.size - offset ? (Part){(const char *)part.data + offset, size}
                                                             : (Part){0};
}

static bool starts_with(Part part, const char *text) {
    return part.size >= strlen(text) && !strncmp(part.data, text, strlen(text));
}

static bool equals(Part part, const char *text) { return part.size == strlen(text) && starts_with(part, text); }

static uint64_t larger(uint64_t one, uint64_t other) { return one > other ? one : other; }

#define FIELD(part, base, type, field) number_at(part, (base) + offsetof(type, field), sizeof(((type *)0)->field))
#define HEADER(field) FIELD(elf, 0, Elf64_Ehdr, field)
#define SECTION(index, field) FIELD(elf, HEADER(e_shoff) + (index) * sizeof(Elf64_Shdr), Elf64_Shdr, field)

static uint64_t elf_size(Part elf) {
    uint64_t end = larger(HEADER(e_shoff) + HEADER(e_shnum) * sizeof(Elf64_Shdr),
                          HEADER(e_phoff) + HEADER(e_phnum) * sizeof(Elf64_Phdr));
    for (uint64_t i = 0; i < HEADER(e_shnum); i++)
        if (SECTION(i, sh_type) == SHT_PROGBITS || SECTION(i, sh_type) == SHT_STRTAB)
            end = larger(end, SECTION(i, sh_offset) + SECTION(i, sh_size));
    return end;
}

/* Walks a bundle's table: `position` starts at 0. */
typedef struct {
    uint64_t position, left, offset, size;
    Part target;
} Member;

static bool next_member(Part bundle, Member *member) {
    if (!member->position)
        member->position = sizeof BUNDLE - 1 + 8, member->left = number_at(bundle, sizeof BUNDLE - 1, 8);
    if (!member->left || member->left-- > MOST_MEMBERS) return false;
    member->offset = number_at(bundle, member->position, 8), member->size = number_at(bundle, member->position + 8, 8);
    member->target = slice(bundle, member->position + 24, number_at(bundle, member->position + 16, 8));
    member->position += 24 + member->target.size;
    return true;
}

Part image_at(const void *start) {
    Part open = {start, start ? SIZE_MAX / 2 : 0};
    uint64_t size = 0, magic = start && strnlen(start, 4) == 4 ? number_at(open, 0, 4) : 0;
    if (magic == CUDA_WRAPPER || magic == HIP_WRAPPER) return image_at((const void *)number_at(open, 8, 8));
    if (magic == FAT_BINARY) {
        size = number_at(open, 6, 2) + number_at(open, 8, 8);
    } else if (starts_with(open, ELFMAG)) {
        size = elf_size(open);
    } else if (starts_with(open, COMPRESSED)) { /* The first version does not give its length. */
        size = number_at(open, 4, 2) > 1 ? number_at(open, 8, number_at(open, 4, 2) == 2 ? 4 : 8) : 0;
    } else if (starts_with(open, BUNDLE)) {
        for (Member member = {0}; next_member(open, &member);)
            size = larger(larger(size, member.position), member.offset + member.size);
    } else if (start) {
        size = strlen(start);
    }
    return (Part){start, size};
}

Part read_file(const char *path) {
    FILE *file = path ? fopen(path, "rbe") : NULL;
    if (!file) return (Part){0};
    long size = fseek(file, 0, SEEK_END) ? -1 : ftell(file);
    char *data = size < 0 || size > INT32_MAX ? NULL : calloc(size + 1, 1);
    rewind(file);
    Part content = {data, data ? fread(data, 1, size, file) : 0};
    fclose(file);
    return content;
}

/* One item of msgpack: a number, a string, or the head of a list or a map, whose `items` follow. */
typedef struct {
    uint64_t number, items;
    Part text;
} Item;

static Part take(Part *rest, uint64_t size) {
    Part taken = slice(*rest, 0, size);
    *rest = slice(*rest, size, rest->size - size);
    return taken;
}

static uint64_t take_number(Part *rest, unsigned size) {
    return __builtin_bswap64(number_at(take(rest, size), 0, size)) >> (64 - 8 * size);
}

static Item take_item(Part *rest) {
    unsigned tag = take_number(rest, 1);
    switch (tag) {
    case 0x00 ... 0x7F: return (Item){.number = tag};
    case 0x80 ... 0x8F: return (Item){.items = 2 * (tag & 15)};
    case 0x90 ... 0x9F: return (Item){.items = tag & 15};
    case 0xA0 ... 0xBF: return (Item){.text = take(rest, tag & 31)};
    case 0xC4 ... 0xC6: return (Item){.text = take(rest, take_number(rest, 1 << (tag - 0xC4)))};
    case 0xCA ... 0xD3: return (Item){.number = take_number(rest, 1 << (tag & 3))};
    case 0xD9 ... 0xDB: return (Item){.text = take(rest, take_number(rest, 1 << (tag - 0xD9)))};
    case 0xDC ... 0xDD: return (Item){.items = take_number(rest, 2 << (tag & 1))};
    case 0xDE ... 0xDF: return (Item){.items = 2 * take_number(rest, 2 << (tag & 1))};
    default: return (Item){0};
    }
}

static void skip_value(Part *rest) {
    for (uint64_t left = 1; left && rest->size; left--) left += take_item(rest).items;
}

/* What follows a key, in the map that `map` starts with. */
static Part value_of(Part map, const char *key) {
    for (uint64_t left = take_item(&map).items / 2; left && map.size; left--, skip_value(&map))
        if (equals(take_item(&map).text, key)) return map;
    return (Part){0};
}

static Item item_of(Part map, const char *key) {
    Part value = value_of(map, key);
    return take_item(&value);
}

static Part metadata_of(Part elf) {
    for (uint64_t i = 0; starts_with(elf, ELFMAG) && i < HEADER(e_shnum); i++) {
        Part notes =
            SECTION(i, sh_type) == SHT_NOTE ? slice(elf, SECTION(i, sh_offset), SECTION(i, sh_size)) : (Part){0};
        while (notes.size) {
            Part head = take(&notes, 12), owner = take(&notes, (number_at(head, 0, 4) + 3) / 4 * 4);
            Part content = slice(notes, 0, number_at(head, 4, 4));
            if (starts_with(owner, "AMDGPU") && number_at(head, 8, 4) == AMDGPU_METADATA) return content;
            take(&notes, (number_at(head, 4, 4) + 3) / 4 * 4);
        }
    }
    return (Part){0};
}

/* A target reads like `amdgcn-amd-amdhsa--gfx90a:xnack-`. Old code names none, and generic code a family. */
static bool runs_on(Part target, const char *arch) {
    const char *name = target.size ? memmem(target.data, target.size, "gfx", 3) : NULL;
    if (!arch || !name || memmem(target.data, target.size, "generic", 7)) return true;
    size_t length = strcspn(arch, ":"), left = (const char *)target.data + target.size - name;
    return left >= length && !strncmp(name, arch, length) && (left == length || name[length] == ':');
}

static int slots_in_object(Part elf, const char *arch, const char *kernel, Slot *slots) {
    Part metadata = metadata_of(elf), kernels = value_of(metadata, "amdhsa.kernels");
    if (!metadata.size) return UNREADABLE;
    if (!runs_on(item_of(metadata, "amdhsa.target").text, arch)) return NO_CODE;
    for (uint64_t left = take_item(&kernels).items; left && kernels.size; left--, skip_value(&kernels)) {
        if (!equals(item_of(kernels, ".name").text, kernel)) continue;
        Part arguments = value_of(kernels, ".args");
        int count = 0;
        for (left = take_item(&arguments).items; left && count < MOST_SLOTS; left--, skip_value(&arguments))
            if (!starts_with(item_of(arguments, ".value_kind").text, "hidden_"))
                slots[count++] = (Slot){item_of(arguments, ".offset").number, item_of(arguments, ".size").number};
        return count;
    }
    return NO_KERNEL;
}

/* With the system's zlib or zstd, if it has them. The caller frees `data`. */
static Part decompressed(Part image) {
    bool wide = number_at(image, 4, 2) > 2, zstd = number_at(image, 6, 2);
    size_t size = wide ? number_at(image, 16, 8) : number_at(image, 12, 4), header = wide ? 32 : 24;
    Part packed = slice(image, header, image.size - header);
    void *library = dlopen(zstd ? "libzstd.so.1" : "libz.so.1", RTLD_LAZY), *data = library ? malloc(size) : NULL;
    void *inflate = data ? dlsym(library, zstd ? "ZSTD_decompress" : "uncompress") : NULL;
    typedef size_t (*Zstd)(void *, size_t, const void *, size_t);
    typedef int (*Zlib)(void *, size_t *, const void *, size_t);
    bool done = inflate && (zstd ? ((Zstd)inflate)(data, size, packed.data, packed.size) == size
                                 : !((Zlib)inflate)(data, &size, packed.data, packed.size));
    return (Part){data, done ? size : 0};
}

static int slots_in_bundle(Part bundle, const char *arch, const char *kernel, Slot *slots) {
    int best = starts_with(bundle, BUNDLE) ? NO_CODE : UNREADABLE;
    for (Member member = {0}; best == NO_CODE && next_member(bundle, &member);)
        if (member.size && !starts_with(member.target, "host-") && runs_on(member.target, arch)) {
            best = slots_in_object(slice(bundle, member.offset, member.size), arch, kernel, slots);
            if (best == NO_KERNEL && !arch) best = NO_CODE; /* Another architecture may have it. */
        }
    return best;
}

int read_slots(Part image, const char *arch, const char *kernel, Slot slots[MOST_SLOTS]) {
    if (starts_with(image, ELFMAG)) return slots_in_object(image, arch, kernel, slots);
    Part plain = starts_with(image, COMPRESSED) ? decompressed(image) : (Part){0};
    int count = slots_in_bundle(plain.data ? plain : image, arch, kernel, slots);
    free((void *)plain.data);
    return count;
}
