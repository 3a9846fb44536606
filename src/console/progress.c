#include "console/progress.h"

#include "base/text.h"

enum { FIRST_PROGRESS_MS = 1000, PROGRESS_MS = 200, LONGEST_LOG_PAUSE_MS = 60000, NAMES_SHOWN = 6 };

void progress_name_hosts(const struct hosts *hosts,
                         bool (*is_awaited)(const void *ctx, uint32_t host), const void *ctx,
                         struct buf *out)
{
    struct buf names = {0};
    size_t count = 0;

    for (uint32_t host = 0; host < hosts->count; host++)
        if (is_awaited(ctx, host) && count++ < NAMES_SHOWN)
            buf_printf(&names, "%s %s", names.len ? "," : "", hosts->v[host].name);
    if (count)
        buf_printf(out, "%zu of %zu host%s:%s%s", count, hosts->count, plural(hosts->count),
                   buf_string(&names), count > NAMES_SHOWN ? ", ..." : "");
    else /* the last host answered just as the time ran out */
        buf_puts(out, "the last host, until just now");
    buf_fini(&names);
}

static void show(void *ctx)
{
    struct progress *p = ctx;
    uint64_t next_ms = PROGRESS_MS;
    struct buf text = {0};
    bool for_logs = p->describe(p->ctx, &text);

    if (p->output->on_terminal) {
        output_progress(p->output, buf_string(&text));
    } else if (for_logs) {
        notice("%s", buf_string(&text));
        next_ms = MIN((loop_now(p->loop) - p->began_ms) * 2, LONGEST_LOG_PAUSE_MS);
    }
    timer_start(&p->timer, p->loop, next_ms, show, p);
    buf_fini(&text);
}

void progress_set(struct progress *p, bool waiting)
{
    if (waiting == timer_running(&p->timer))
        return;
    if (waiting) {
        p->began_ms = loop_now(p->loop);
        timer_start(&p->timer, p->loop, FIRST_PROGRESS_MS, show, p);
    } else {
        timer_stop(&p->timer);
        output_progress(p->output, NULL);
    }
}
