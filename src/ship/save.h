/* Saves the files that one host sends for --fetch. Whatever the host sends, no file is overwritten,
 * no link is followed, and nothing is written that no pattern covers. These functions block. */
#pragma once

#include "base/error.h"
#include "ship/protocol.h"

/* The owner sets the first three fields, and leaves the rest zero. */
struct saver {
    const char *target; /* a directory */
    const struct strv *patterns;
    const char *host;

    bool complete;
    size_t clashes;
    char *first_clash; /* NULL, or the path under which the first clash was saved */

    /* The entry at hand. */
    int directory, file; /* 0 between entries */
    char *name;          /* the last of its path, as the host sent it */
    char *unsaved;       /* the hidden name that a file has until it is whole */
    struct buf path;     /* within TARGET, with the names that were free */
    size_t name_start;
    bool renamed; /* some name in its path was taken */
    uint64_t left;
    uint32_t seconds;
};

void saver_fini(struct saver *s); /* removes a file that is not whole */
bool saver_take(struct saver *s, struct span steps, struct error *err);
