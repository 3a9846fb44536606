/* A host's cache for --ship-cache: a directory of the shipped trees of earlier jobs. A job takes a
 * whole tree out by renaming it, brings it up to date, and renames it back at its end. So no two
 * jobs ever share a file, and a job that is killed leaves no half-written tree in the cache. These
 * functions block. */
#pragma once

#include <sys/stat.h>

#include "base/buf.h"

#define CACHE_PREFIX "muster-cache."

/* What is known of a tree in the cache. Its name holds all of this. */
struct cached_tree {
    /* On the file system's clock: when the tree came into the cache, and when its job had written
     * the last file. A file that has changed since then is not reused. */
    uint64_t stored_ns, shipped_ns;
    uint64_t project; /* see struct ship_terms */
    uint64_t bytes;
    uint64_t entries; /* that were shipped; the tree has these or some of them, and no others */
};

/* Whether CACHE has a tree of PROJECT. Unless TO is NULL, moves the newest one there. */
bool cache_take(const char *cache, uint64_t project, const char *to, struct cached_tree *tree);
/* Moves the directory FROM into CACHE. Then moves the oldest trees that exceed LIMIT bytes into the
 * directory BIN, for the caller to remove. */
bool cache_put(const char *cache, const char *from, const struct cached_tree *tree, uint64_t limit,
               const char *bin);

static inline uint64_t nanoseconds_of(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}
