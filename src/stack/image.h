/* An executable or shared library that a rank has loaded: its segments, sections and symbols.
 *
 * Addresses are those in the file, before the loader moved it. The file is read with pread and
 * never mapped, because a mapped file that is overwritten would kill the daemon by SIGBUS. These
 * calls block. They accept any bytes: whatever is missing or damaged reads as empty. */
#pragma once

#include <elf.h>

#include "base/buf.h"

enum section {
    SECTION_SYMTAB,
    SECTION_STRTAB,
    SECTION_DYNSYM,
    SECTION_DYNSTR,
    SECTION_EH_FRAME,
    SECTION_DEBUG_LINE,
    SECTION_DEBUG_LINE_STR,
    SECTION_COUNT,
};

struct extent {
    uint64_t address, offset, size;
};

struct image {
    int fd;
    uint64_t origin;         /* where the file starts in FD, which may be the memory of a process */
    struct extent loaded[8]; /* the PT_LOAD segments */
    struct extent eh_frame_hdr; /* the index of .eh_frame */
    struct extent sections[SECTION_COUNT];
    struct buf symbols; /* Elf64_Sym; read on first use */
};

void image_init_take(struct image *image, int fd, uint64_t origin); /* the image closes FD */
void image_fini(struct image *image);

/* Each replaces the contents of ROOM with up to SIZE bytes, and returns them. */
struct span image_read(const struct image *image, uint64_t offset, uint64_t size, struct buf *room);
struct span image_read_address(const struct image *image, uint64_t address, uint64_t size,
                               struct buf *room);
/* The same for the string that starts at OFFSET of a section. */
struct span image_string(const struct image *image, enum section section, uint64_t offset,
                         struct buf *room);

/* The symbol of the function that covers ADDRESS, in ROOM; empty if there is none. */
struct span image_function(struct image *image, uint64_t address, struct buf *room);
uint64_t image_exported(const struct image *image, const char *name); /* its address, or 0 */
