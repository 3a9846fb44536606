/* Which file each address of a process belongs to, and what that file says about the address. These
 * calls block. */
#pragma once

#include "base/table.h"
#include "stack/cfi.h"
#include "stack/frames.h"
#include "stack/lines.h"
#include "stack/memory.h"

/* An executable or library. The processes of one inspection share these, so each file is read once.
 */
struct module {
    char *path;
    enum frame_kind kind;
    bool is_open; /* IMAGE is opened when it is first needed */
    struct image image;
    struct line_index lines;
    struct table sites; /* by address in the file */
};

/* One address in a module's code. */
struct site {
    struct module *module;
    uint64_t address;
    bool has_row;
    struct cfi_row row;
    struct buf frame; /* see site_frame */
};

struct mapping {
    uint64_t start, end;
    uint64_t file_start;   /* the address at which the first byte of MODULE is mapped */
    struct module *module; /* NULL unless it is a file's code */
};

struct address_space {
    pid_t pid;
    struct memory memory;
    struct mapping *mappings; /* in order */
    size_t count;
};

/* MODULES is a table that starts empty, and must outlast every address space that uses it. */
void modules_fini(struct table *modules);

/* False, with errno set, if the kernel does not let us read the process. Call _fini either way. */
bool address_space_open(struct address_space *space, pid_t pid, struct table *modules);
void address_space_fini(struct address_space *space);

const struct mapping *mapping_at(const struct address_space *space, uint64_t address); /* or NULL */
/* The same, or else the next mapping. A stack may have grown down since the mappings were read. */
const struct mapping *mapping_from(const struct address_space *space, uint64_t address);
/* The address in the process of a symbol that the mapping's module exports, or 0. */
uint64_t mapping_symbol(struct address_space *space, const struct mapping *mapping,
                        const char *name);
struct site *site_at(struct address_space *space, uint64_t address); /* NULL outside any module */
struct span site_frame(struct site *site); /* its line of a stack; see stack/frames.h */
