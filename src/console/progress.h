/* Says what the launcher is waiting for, if the wait is long. A terminal gets one line that
 * changes. */
#pragma once

#include "console/output.h"

/* All zeros, but for the first four, is stopped. */
struct progress {
    struct loop *loop;
    struct output *output;
    /* True if a log, such as a container's, should get the line now and then too. */
    bool (*describe)(void *ctx, struct buf *out);
    void *ctx;

    struct timer timer;
    uint64_t began_ms;
};

void progress_set(struct progress *p, bool waiting);

/* "2 of 40 hosts: n7, n9". */
void progress_name_hosts(const struct hosts *hosts,
                         bool (*is_awaited)(const void *ctx, uint32_t host), const void *ctx,
                         struct buf *out);
