/* MPICH's shared-memory segments. MPICH creates them directly in /dev/shm, and no variable moves
 * them. It unlinks a segment once all ranks have opened it, so a rank that dies before then leaves
 * the segment behind.
 *
 * LLVM's and Intel's OpenMP libraries, which PyTorch loads, keep a marker there too. It is named
 * after the process, and stays if a signal ends that process. */
#pragma once

#include <sys/types.h>

#include "base/span.h"

enum { SEGMENTS_MAX = 256, ALL_SEGMENTS = 0 };

/* The most recent segments that are known to belong to a world. It holds no pointers, so the daemon
 * can share it with the guard. A zeroed struct is empty. */
struct segments {
    struct segment_name {
        uint32_t world; /* 0 for a free entry */
        bool is_hashed;
        char text[64]; /* the random end of the file's name, or what is hashed to make that name */
    } names[SEGMENTS_MAX];
    unsigned count; /* of the entries that have ever been used */
};

/* Before MPICH 5, a segment has a random name. A rank tells its peers the first segment's name by a
 * PMI put; call this with the value of each put. */
void segments_note_put(struct segments *s, uint32_t world, struct span value);
/* Call this before the world's processes are signalled to end. Later segments are never put, so it
 * notes those that the processes have open or mapped. It also removes their OpenMP markers. */
void segments_prepare_end(struct segments *s, uint32_t world,
                          bool (*is_the_worlds)(const void *ctx, pid_t pid), const void *ctx);
/* MPICH 5 names its segments after a hash of the world's name, which no other job knows. */
void segments_note_world(struct segments *s, uint32_t world, const char *world_name);

void segments_remove(struct segments *s, uint32_t world); /* or ALL_SEGMENTS */
void segments_remove_openmp_marker(pid_t pid);
