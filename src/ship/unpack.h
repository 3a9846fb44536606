/* Carries out the launcher's steps on a host: makes the job's directory, and writes the shipped
 * files there, or finds them in the cache. These functions block. */
#pragma once

#include <sodium.h>

#include "base/tmpdir.h"
#include "ship/cache.h"
#include "ship/protocol.h"

/* The owner sets DIRS and TMPDIR, and leaves the rest zero. A descriptor is 0 while closed. */
struct unpacker {
    struct tmpdirs *dirs;
    char *tmpdir; /* NULL, or what --tmpdir names */

    char *directory; /* the job's, or NULL */
    char *warning;   /* NULL, or why the directory is not where the user wanted it */
    struct ship_terms terms;
    uint64_t round;
    bool begun, in_memory;
    bool complete;     /* every file has been written */
    struct buf answer; /* a step for the launcher, which the owner sends and clears */

    char *tree_path;
    int tree, inventory, cache_mark;
    struct buf records;  /* that have yet to be written to the inventory */
    uint64_t disk_bytes; /* that the recorded files take */
    crypto_onetimeauth_state tag;

    int file;
    bool takes_data; /* FILE is open, or the launcher sends a file that only other hosts lack */
    struct buf path;
    struct timespec date; /* for FILE */

    bool offering; /* the launcher is listing the entries, and has yet to ask what is wanted */
    struct cached_tree cached; /* all zeros unless the tree is from the cache */
    uint64_t offered, found;
    int parent; /* the directory of the last entry that was looked for */
    struct buf parent_path;
    bool has_strays; /* something has been added to a directory while it was in the cache */
    struct buf wanted;
};

void unpacker_fini(struct unpacker *u); /* removes no file */
bool unpacker_take(struct unpacker *u, struct reader *steps, struct error *err); /* one step */
