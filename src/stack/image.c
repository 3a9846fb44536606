#include "stack/image.h"

#include <string.h>
#include <unistd.h>

enum {
    READ_MAX = 64 << 20, /* the symbol table of libtorch_cuda.so is under 20 MB */
    READ_STEP = 1 << 20, /* so that a damaged size allocates little more than the file holds */
    STRING_MAX = 1024,
    HEADERS_MAX = 256,
};

static const char section_names[SECTION_COUNT][16] = {
    [SECTION_SYMTAB] = ".symtab",
    [SECTION_STRTAB] = ".strtab",
    [SECTION_DYNSYM] = ".dynsym",
    [SECTION_DYNSTR] = ".dynstr",
    [SECTION_EH_FRAME] = ".eh_frame",
    [SECTION_DEBUG_LINE] = ".debug_line",
    [SECTION_DEBUG_LINE_STR] = ".debug_line_str",
};

struct span image_read(const struct image *image, uint64_t offset, uint64_t size, struct buf *room)
{
    buf_clear(room);
    for (size = MIN(size, READ_MAX); room->len < size;) {
        size_t step = MIN(size - room->len, MAX(room->len, READ_STEP));
        ssize_t got = pread(image->fd, buf_reserve(room, step), step,
                            (off_t)(image->origin + offset + room->len));

        if (got <= 0)
            break;
        room->len += (size_t)got;
    }
    return buf_span(room);
}

struct span image_read_address(const struct image *image, uint64_t address, uint64_t size,
                               struct buf *room)
{
    for (const struct extent *s = image->loaded; s < image->loaded + LENGTH(image->loaded); s++)
        if (address - s->address < s->size)
            return image_read(image, address - s->address + s->offset, size, room);
    return NO_BYTES;
}

static struct span string_at(const struct image *image, uint64_t offset, struct buf *room)
{
    struct span bytes = image_read(image, offset, STRING_MAX, room);

    return span_cut(&bytes, '\0');
}

struct span image_string(const struct image *image, enum section section, uint64_t offset,
                         struct buf *room)
{
    const struct extent *strings = &image->sections[section];

    return offset < strings->size ? string_at(image, strings->offset + offset, room) : NO_BYTES;
}

/* Reads element INDEX of the array of structs at OFFSET. */
static bool read_header(const struct image *image, uint64_t offset, size_t index, void *out,
                        size_t size)
{
    return pread(image->fd, out, size, (off_t)(image->origin + offset + index * size)) ==
           (ssize_t)size;
}

static void read_segments(struct image *image, const Elf64_Ehdr *file)
{
    Elf64_Phdr s;

    for (size_t i = 0, count = 0;
         i < MIN(file->e_phnum, HEADERS_MAX) && read_header(image, file->e_phoff, i, &s, sizeof s);
         i++) {
        struct extent extent = {.address = s.p_vaddr, .offset = s.p_offset, .size = s.p_filesz};

        if (s.p_type == PT_LOAD && count < LENGTH(image->loaded))
            image->loaded[count++] = extent;
        else if (s.p_type == PT_GNU_EH_FRAME)
            image->eh_frame_hdr = extent;
    }
}

static void read_sections(struct image *image, const Elf64_Ehdr *file)
{
    struct buf room = {0};
    Elf64_Shdr names, s;

    if (!read_header(image, file->e_shoff, file->e_shstrndx, &names, sizeof names))
        return;
    for (size_t i = 0;
         i < MIN(file->e_shnum, HEADERS_MAX) && read_header(image, file->e_shoff, i, &s, sizeof s);
         i++) {
        struct span name = string_at(image, names.sh_offset + s.sh_name, &room);

        for (size_t known = 0; known < SECTION_COUNT; known++)
            if (span_is(name, section_names[known]) && s.sh_type != SHT_NOBITS &&
                !(s.sh_flags & SHF_COMPRESSED))
                image->sections[known] =
                    (struct extent){.address = s.sh_addr, .offset = s.sh_offset, .size = s.sh_size};
    }
    buf_fini(&room);
}

void image_init_take(struct image *image, int fd, uint64_t origin)
{
    Elf64_Ehdr file;

    *image = (struct image){.fd = fd, .origin = origin};
    if (read_header(image, 0, 0, &file, sizeof file) &&
        memcmp(file.e_ident, ELFMAG, SELFMAG) == 0 && file.e_ident[EI_CLASS] == ELFCLASS64) {
        read_segments(image, &file);
        read_sections(image, &file);
    }
}

void image_fini(struct image *image)
{
    close(image->fd);
    buf_fini(&image->symbols);
}

static struct span read_section(const struct image *image, enum section section, struct buf *room)
{
    return image_read(image, image->sections[section].offset, image->sections[section].size, room);
}

/* Of several names for one function, the plainest has the fewest leading underscores. */
static size_t obscurity(struct span name)
{
    size_t count = 0;

    while (span_skip(&name, "_"))
        count++;
    return count;
}

/* A stack needs few names, so to scan the table for each is quicker than to sort it. */
struct span image_function(struct image *image, uint64_t address, struct buf *room)
{
    bool is_stripped = !image->sections[SECTION_SYMTAB].size;
    enum section strings = is_stripped ? SECTION_DYNSTR : SECTION_STRTAB;
    size_t least = SIZE_MAX;
    uint64_t best = UINT64_MAX;

    if (!image->symbols.len)
        read_section(image, is_stripped ? SECTION_DYNSYM : SECTION_SYMTAB, &image->symbols);

    const Elf64_Sym *symbols = (const void *)image->symbols.ptr;
    for (size_t i = 0; least && i < image->symbols.len / sizeof *symbols; i++) {
        const Elf64_Sym *s = &symbols[i];

        if (address - s->st_value >= s->st_size || ELF64_ST_TYPE(s->st_info) != STT_FUNC)
            continue;

        size_t underscores = obscurity(image_string(image, strings, s->st_name, room));
        if (underscores < least) {
            least = underscores;
            best = s->st_name;
        }
    }
    return image_string(image, strings, best, room);
}

uint64_t image_exported(const struct image *image, const char *name)
{
    struct buf table = {0}, strings = {0};
    const Elf64_Sym *symbols = (const void *)read_section(image, SECTION_DYNSYM, &table).ptr;
    uint64_t address = 0;

    read_section(image, SECTION_DYNSTR, &strings);

    const char *names = buf_string(&strings);
    for (size_t i = 0; !address && i < table.len / sizeof *symbols; i++)
        if (symbols[i].st_name < strings.len && symbols[i].st_shndx != SHN_UNDEF &&
            strcmp(names + symbols[i].st_name, name) == 0)
            address = symbols[i].st_value;
    buf_fini(&table);
    buf_fini(&strings);
    return address;
}
