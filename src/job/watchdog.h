/* The launcher's side of --idle-timeout and --startup-timeout: it hears of progress from the hosts,
 * and says when there has been none for too long. */
#pragma once

#include "base/loop.h"
#include "cli/settings.h"
#include "placement/rank_table.h"
#include "tree/message.h"

/* The owner sets LOOP, OPTIONS, EXPIRED and CTX, and leaves the rest zero. */
struct watchdog {
    struct loop *loop;
    const struct options *options;
    callback *expired;
    void *ctx;

    struct timer timer;
    bool watching, has_progressed; /* in this attempt */
    /* For --progress heartbeat, where each rank is judged by itself. */
    uint64_t excused_until_ms; /* a slow reader has held up some rank, and so perhaps all */
    char *first_stalled;       /* "rank 3 on n2", or NULL */
    int64_t first_stalled_ms;  /* when that rank last beat */
};

void watchdog_start(struct watchdog *w); /* an attempt's ranks have been started */
void watchdog_stop(struct watchdog *w);
/* Takes MSG_PROGRESS about a world of RANKS. */
void watchdog_take(struct watchdog *w, const struct rank_table *ranks, const struct message *m);
/* The time so far does not count, because muster or a reader has held the ranks up. */
void watchdog_excuse(struct watchdog *w);
struct error watchdog_error(const struct watchdog *w); /* once it has expired */
