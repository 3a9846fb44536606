#include "pool/sweep.h"

#include <inttypes.h>

#include "base/text.h"

uint64_t sweep_failures(const struct tasks *all)
{
    const struct pool_health *health = &all->pool->health;

    return all->results.failed + health->held + health->failed.count;
}

bool sweep_has_too_many_failures(const struct tasks *all)
{
    return all->options->max_failures && sweep_failures(all) >= all->options->max_failures;
}

static bool has_lines_left(const struct tasks *all)
{
    const struct task_source *source = &all->source;

    return all->put_off.count ||
           (source->is_counted
                ? source->skipped + all->results.succeeded + sweep_failures(all) < source->total
                : !all->spent);
}

/* Why the sweep ended early. The status is 0 if every task had its turn. */
static struct error why_cut_short(const struct tasks *all)
{
    const struct leases *leases = &all->pool->leases;
    struct error why;

    if (all->stopped.status)
        return all->stopped;
    if (sweep_has_too_many_failures(all) && has_lines_left(all)) {
        fail(&why, "started no more tasks, since --max-failures is %u", all->options->max_failures);
        why.status = all->results.first_failures[0]->status;
        return why;
    }
    if (all->source.failure.status || (all->spent && !leases->turned_away))
        return all->source.failure;
    return leases->closed;
}

static void name_sick_hosts(const struct tasks *all)
{
    struct sick_hosts sick = {0};

    health_list_sick(&all->pool->health, &sick);
    for (size_t i = 0; i < MIN(sick.count, FAILURES_NAMED); i++)
        notice("%s was set aside: %s", sick.v[i].name, sick.v[i].message);
    if (sick.count > FAILURES_NAMED)
        notice("%zu hosts were set aside in all", sick.count);
    sick_hosts_fini(&sick);
}

struct error sweep_verdict(struct workload *w)
{
    struct tasks *all = (struct tasks *)w;
    struct parked_task *const *named = all->results.first_failures;
    uint64_t failed = sweep_failures(all), ran = all->results.succeeded + failed;
    struct error end = why_cut_short(all);
    bool cut_short = end.status;

    if (cut_short && !end.cause[0])
        return end; /* the reader has quit */
    if (all->source.skipped)
        notice("skipped %" PRIu64 " task%s that had succeeded", all->source.skipped,
               plural(all->source.skipped));
    else if (!ran && !cut_short)
        notice("%s has no tasks", all->source.name);
    for (size_t i = 0; i < FAILURES_NAMED && named[i]; i++)
        notice("%s:%u: %s", all->source.name, named[i]->line, named[i]->cause);
    name_sick_hosts(all);
    if (cut_short) {
        uint8_t status = end.status;

        fail(&end, "%s; %" PRIu64 " task%s had succeeded, and %" PRIu64 " failed", end.cause,
             all->results.succeeded, plural(all->results.succeeded), failed);
        end.status = status;
    } else if (named[0]) {
        fail(&end, "%" PRIu64 " of %" PRIu64 " task%s failed", failed, ran, plural(ran));
        end.status = named[0]->status;
    }
    if (end.status && all->results.log)
        hint(&end, "--resume runs those that have not succeeded");
    else if (failed > FAILURES_NAMED)
        hint(&end, "--task-log records them all");
    return end;
}

void sweep_describe(struct workload *w, struct buf *out)
{
    const struct tasks *all = (struct tasks *)w;
    const struct task_source *source = &all->source;
    uint64_t done = all->results.succeeded + sweep_failures(all);
    uint64_t total = MAX(source->total, source->skipped + done) - source->skipped;
    double seconds = (double)(loop_now(all->pool->fleet->loop) - all->began_ms) / 1000;
    double rate = seconds > 0 ? (double)done / seconds : 0;

    buf_printf(out, "%" PRIu64, done);
    if (source->is_counted)
        buf_printf(out, " of %" PRIu64, total);
    buf_printf(out, " done, %zu running, %" PRIu64 " failed, %.*f/s",
               all->pool->leases.active.count, sweep_failures(all),
               rate >= 10  ? 0
               : rate >= 1 ? 1
                           : 3,
               rate);
    if (source->is_counted && rate > 0) {
        uint64_t left = (uint64_t)((double)(total - done) / rate);

        buf_printf(out, ", %" PRIu64 ":%02u:%02u left", left / 3600, (unsigned)(left / 60 % 60),
                   (unsigned)(left % 60));
    }
}
