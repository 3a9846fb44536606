/* MPICH's shared-memory segments. It makes them in /dev/shm itself, and no variable moves them. It
 * removes each once its ranks have it open, so a rank that dies in between leaves one behind. */
#pragma once

#include <sys/types.h>

#include "base/span.h"

enum { SEGMENTS_MAX = 256, ALL_SEGMENTS = 0 };

/* The latest that are known to be a world's. Plain data, so that it can be shared with the guard.
 * All zeros is none. */
struct segments {
    struct segment_name {
        uint32_t world; /* 0 for a free entry */
        bool is_hashed;
        char text[64]; /* the random end of the file's name, or what is hashed to make that name */
    } names[SEGMENTS_MAX];
    unsigned count; /* of the entries that have ever been used */
};

/* Before version 5, a segment has a random name. A rank puts the first one's for its peers. */
void segments_note_put(struct segments *s, uint32_t world, struct span value);
/* The later ones are known by a process of the world having them open or mapped. */
void segments_note_held(struct segments *s, uint32_t world,
                        bool (*is_the_worlds)(const void *ctx, pid_t pid), const void *ctx);
/* MPICH 5 names them after a hash of the world's name, which is the job's secret. */
void segments_note_world(struct segments *s, uint32_t world, const char *world_name);

void segments_remove(struct segments *s, uint32_t world); /* or ALL_SEGMENTS */
