/* Tells the user what the launcher is waiting for, if the wait is long. A terminal gets one line
 * that is updated in place. */
#pragma once

#include "console/output.h"

/* The owner sets LOOP, OUTPUT, DESCRIBE and CTX, and leaves the other fields zero. */
struct progress {
    struct loop *loop;
    struct output *output;
    /* Appends what is awaited to OUT. Returns true if the line should be printed now and then even
     * when stderr is no terminal, as in a container's log. */
    bool (*describe)(void *ctx, struct buf *out);
    void *ctx;

    struct timer timer;
    uint64_t began_ms;
};

/* Starts or stops the reports. A call that does not change WAITING does nothing. */
void progress_set(struct progress *p, bool waiting);

/* Appends the hosts for which IS_AWAITED is true, in the form "2 of 40 hosts: n7, n9". */
void progress_name_hosts(const struct hosts *hosts,
                         bool (*is_awaited)(const void *ctx, uint32_t host), const void *ctx,
                         struct buf *out);
