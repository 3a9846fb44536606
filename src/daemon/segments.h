/* MPICH's shared-memory segments. It makes them in /dev/shm itself, and no variable moves them. It
 * removes each once its ranks have it open, so a rank that dies in between leaves one behind. */
#pragma once

#include <sys/types.h>

#include "base/span.h"

enum { SEGMENTS_MAX = 64, SEGMENT_SUFFIX = 6 };

/* The latest ones that are known to be a job's, by the end of their names. Plain data, so that it
 * can be shared with the guard. All zeros is none. */
struct segments {
    char suffixes[SEGMENTS_MAX][SEGMENT_SUFFIX + 1];
    unsigned count;
};

/* Before version 5, a segment has a random name. A rank puts the first one's for its peers. */
void segments_note_put(struct segments *s, struct span value);
/* The later ones are known by a process of the job having them open or mapped. */
void segments_note_held(struct segments *s, bool (*is_the_jobs)(void *ctx, pid_t pid), void *ctx);
void segments_remove(const struct segments *s);

/* MPICH 5 names them after a hash of the world's name, which is the job's secret. */
void segments_remove_named_after(const char *world_name);
