/* A host's side of --profile: samples the main thread of each rank, and counts where it was. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "base/reader.h"

/* A rank's profile is these, one after another. */
struct profile_entry {
    uint32_t samples;
    bool is_wait; /* FUNCTION is a call that waits for other ranks */
    struct span function;
};

void profile_entry_encode(struct profile_entry entry, struct buf *out);
struct profile_entry profile_entry_decode(struct reader *r);

/* Blocks for DURATION_MS, and adds the profile of each of the COUNT processes to that element of
 * OUT. */
void profile_processes(const pid_t *pids, size_t count, uint32_t duration_ms, struct buf *out);
