#include "launcher/progress.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"

enum { FIRST_PROGRESS_MS = 1000, PROGRESS_MS = 200, NAMES_SHOWN = 6 };

void progress_describe(const struct run *run, struct buf *out)
{
    size_t shown = 0;

    buf_puts(out, "waiting for ");
    if (run->stage == RUN_GATHER) {
        join_server_describe_missing(run->job->lobby, out);
        return;
    }
    if (run->stage == RUN_SHIP)
        buf_printf(out, "the shipped files (%" PRIu64 "%% of %.1f MB sent) to reach ",
                   100 * run->shipment.sent / MAX(run->job->manifest.bytes, 1),
                   (double)run->job->manifest.bytes / 1e6);
    buf_printf(out, "%zu of %zu host%s:", run->awaited, run->names.count, plural(run->names.count));
    for (size_t host = 0; host < run->names.count && shown < NAMES_SHOWN; host++)
        if (run->states[host] == HOST_AWAITED)
            buf_printf(out, "%s %s", shown++ ? "," : "", run->names.v[host]);
    if (run->awaited > shown)
        buf_puts(out, ", ...");
}

/* A terminal gets one line that changes. A container's log gets a line now and then. */
static void show(void *ctx)
{
    struct run *run = ctx;
    struct job *job = run->job;
    uint64_t next_ms = PROGRESS_MS;
    struct buf text = {0};

    progress_describe(run, &text);
    if (job->output.on_terminal) {
        output_progress(&job->output, buf_string(&text));
    } else if (run->stage == RUN_GATHER) {
        notice("%s", buf_string(&text));
        next_ms = MIN((clock_us() - run->entered_us[RUN_GATHER]) / 1000 * 2, 60000);
    }
    timer_start(&run->progress, job->loop, next_ms, show, run);
    buf_fini(&text);
}

void progress_start(struct run *run)
{
    timer_start(&run->progress, run->job->loop, FIRST_PROGRESS_MS, show, run);
}

void progress_stop(struct run *run)
{
    timer_stop(&run->progress);
    output_progress(&run->job->output, NULL);
}
