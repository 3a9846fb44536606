#include "pool/tasks.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "job/deadlines.h"
#include "job/summary.h"
#include "pool/task.h"
#include "pool/task_log_file.h"
#include "pool/task_results.h"
#include "pool/task_source.h"

enum {
    FAILURES_NAMED = 5,
    READ_AT_ONCE = 4096, /* lines in one turn of the loop */
};

struct tasks {
    struct workload workload;
    const struct options *options;
    struct pool *pool;
    struct task_options_cache cache;
    struct task_source source;
    int log_fd;
    struct task_results results;
    struct buf record;

    struct list all;
    struct task_group group;
    struct timer read_on, warning;
    bool spent, has_renumbered;

    uint64_t began_ms, failed;
    struct strv failures; /* the first few */
    uint8_t first_status;
    struct error stopped; /* why no more tasks start; its status is 0 otherwise */
};

static void log_with_line(void *ctx, enum log_level level, const char *text)
{
    const struct tasks *all = ctx;
    char *placed = all->group.speaking ? xformat("%s:%u: %s", all->source.name,
                                                 all->group.speaking->record.line, text)
                                       : NULL;

    output_log(all->pool->output, level, NULL, placed ? placed : text);
    free(placed);
}

static void count_failure(struct tasks *all, uint32_t line, const struct error *why)
{
    if (all->failed++ == 0)
        all->first_status = why->status;
    if (all->failures.count < FAILURES_NAMED)
        strv_add_take(&all->failures, xformat("%s:%u: %s", all->source.name, line, why->cause));
}

static void finish(struct tasks *all, struct task *t)
{
    struct error verdict = pooled_job_verdict(&t->pooled);
    const struct job *job = t->pooled.job;
    struct task_options *shared = t->shared;
    bool cut_short = all->stopped.status && verdict.status == all->stopped.status;
    bool turned_away = !job && verdict.status == all->pool->leases.closed.status;

    if (job && !verdict.status && job_solo_warning(job)->cause[0])
        notice("%s", job_solo_warning(job)->cause);
    buf_clear(&all->record);
    if (all->results.log)
        task_format_record(t, &all->record);
    if (!verdict.status)
        task_results_add_success(&all->results,
                                 output_mark(all->pool->output, t->used_stdout, t->used_stderr),
                                 buf_span(&all->record));
    else if (job || !(cut_short || turned_away))
        task_results_add_failure(&all->results, buf_span(&all->record));
    if (verdict.status && !cut_short && !turned_away)
        count_failure(all, t->record.line, &verdict);
    list_remove(&all->all, &t->link);
    task_free(t);
    task_options_put_back(&all->cache, shared);
}

static void advance_task(struct tasks *all, struct task *t)
{
    all->group.speaking = t;
    if (!task_advance(t))
        finish(all, t);
    all->group.speaking = NULL;
}

static void wake_all(struct tasks *all)
{
    LIST_FOR_EACH (t, &all->all, struct task, link)
        task_wake(t);
}

static void add_task(struct tasks *all, struct task_options *shared, struct task_line line,
                     struct span command)
{
    uint32_t number = task_numbers_give(&all->source.numbers, line.number);

    if (number != line.number && !all->has_renumbered) {
        notice("%s:%u: this runs as task %u, since another line has succeeded as task %u; the log "
               "has each task's number",
               all->source.name, line.number, number, line.number);
        all->has_renumbered = true;
    }
    list_append(&all->all, &task_new(all->pool, shared, line, number, command, &all->group)->link);
}

/* Reads and queues the next task. False if no line is available for now. */
static bool read_task(struct tasks *all)
{
    struct task_options *shared = NULL;
    struct task_line line;
    struct span command;
    struct error why;
    enum task_result got = task_source_next(&all->source, all->pool->fleet->loop, &line, &why);

    all->spent = got == TASK_NONE && task_source_is_spent(&all->source);
    if (got == TASK_FOUND)
        shared = task_options_get(&all->cache, line.text, &command, &why);
    if (shared)
        add_task(all, shared, line, command);
    else if (got != TASK_NONE)
        count_failure(all, line.number, &why);
    return got != TASK_NONE;
}

static void stop(struct workload *w, enum cause cause, const struct error *why)
{
    struct tasks *all = (struct tasks *)w;

    if (all->stopped.status)
        return;
    all->stopped = *why;
    wake_all(all);
    LIST_FOR_EACH (t, &all->all, struct task, link)
        pooled_job_stop(&t->pooled, cause, why);
}

static void check_for_trouble(struct tasks *all)
{
    struct error why;
    int error = all->results.log ? writer_error(all->results.log, &why) : 0;

    if (error)
        fail(&why, "cannot write the task log %s: %s", all->options->task_log, explain(error));
    else if (all->results.lost)
        fail(&why, "cannot write the tasks' output");
    else if (all->pool->leases.slots.all == 0)
        fail(&why, "the pool has lost all its hosts");
    else
        return;
    stop(&all->workload, CAUSE_OUTPUT, &why);
}

/* After the warning, lines are read only until one shows that there was more to do. */
static bool is_reading(const struct tasks *all)
{
    return !all->spent && !all->stopped.status && !all->pool->leases.turned_away;
}

static bool wants_tasks(const struct tasks *all)
{
    return is_reading(all) && all->pool->leases.queue.count < QUEUE_LOOKAHEAD &&
           !task_results_are_congested(&all->results);
}

static bool advance(struct workload *w)
{
    struct tasks *all = (struct tasks *)w;
    size_t read = 0;

    task_results_flush(&all->results);
    check_for_trouble(all);
    LIST_FOR_EACH (t, &all->group.shipping, struct task, due_link)
        task_wake(t);
    for (bool more = true; more;) {
        leases_start_due(&all->pool->leases);
        more = all->group.due.count;
        if (more)
            advance_task(all, LIST_ITEM(all->group.due.first, struct task, due_link));
        else if (read++ == READ_AT_ONCE)
            timer_start(&all->read_on, all->pool->fleet->loop, 0, NULL, NULL);
        else
            more = wants_tasks(all) && read_task(all);
    }
    task_results_flush(&all->results);
    /* A stream may stay silent for ever, and after the warning none of its tasks could run. */
    return all->all.count || (is_reading(all) && (all->source.is_counted || !all->pool->warning));
}

static void warning_is_due(void *ctx)
{
    struct tasks *all = ctx;

    pool_note_warning(all->pool, all->options->warn_signal);
}

/* Each task sends --warn-signal to its own ranks. One that nears its own --timeout concerns no
 * other, but the end of the allocation concerns the whole sweep. */
static void await_warning(struct tasks *all)
{
    const struct options *o = all->options;
    uint64_t left = o->warn_signal ? allocation_left_ms() : UINT64_MAX;

    if (left != UINT64_MAX && left > o->warn_ms)
        timer_start(&all->warning, all->pool->fleet->loop, left - o->warn_ms, warning_is_due, all);
}

static void start(struct workload *w, struct pool *pool)
{
    struct tasks *all = (struct tasks *)w;

    all->pool = pool;
    all->began_ms = loop_now(pool->fleet->loop);
    all->results.output = pool->output;
    if (all->options->task_log)
        all->results.log = writer_new(pool->fleet->loop, all->log_fd, all->options->task_log);
    await_warning(all);
    log_to(log_with_line, all);
}

static void kill_tasks(struct workload *w)
{
    struct tasks *all = (struct tasks *)w;

    LIST_FOR_EACH (t, &all->all, struct task, link)
        if (t->pooled.job)
            job_kill(t->pooled.job);
    wake_all(all);
}

static void lose_patience(struct workload *w)
{
    task_results_abandon_if_stuck(&((struct tasks *)w)->results);
}

static bool hosts_gone(struct workload *w)
{
    struct tasks *all = (struct tasks *)w;

    LIST_FOR_EACH (t, &all->all, struct task, link)
        pooled_job_abandon(&t->pooled, &all->stopped);
    wake_all(all);
    advance(w);
    return all->all.count || !task_results_are_settled(&all->results);
}

/* Why the sweep ended early. The status is 0 if every task had its turn. */
static struct error why_cut_short(const struct tasks *all)
{
    const struct leases *leases = &all->pool->leases;

    if (all->stopped.status)
        return all->stopped;
    if (all->source.failure.status || (all->spent && !leases->turned_away))
        return all->source.failure;
    return leases->closed;
}

static struct error verdict(struct workload *w)
{
    struct tasks *all = (struct tasks *)w;
    uint64_t ran = all->results.succeeded + all->failed;
    struct error end = why_cut_short(all);
    bool cut_short = end.status;

    if (cut_short && !end.cause[0])
        return end; /* the reader has quit */
    if (all->source.skipped)
        notice("skipped %" PRIu64 " task%s that had succeeded", all->source.skipped,
               plural(all->source.skipped));
    for (size_t i = 0; i < all->failures.count; i++)
        notice("%s", all->failures.v[i]);
    if (cut_short) {
        uint8_t status = end.status;

        fail(&end, "%s; %" PRIu64 " task%s had succeeded, and %" PRIu64 " failed", end.cause,
             all->results.succeeded, plural(all->results.succeeded), all->failed);
        end.status = status;
    } else if (all->failed) {
        fail(&end, "%" PRIu64 " of %" PRIu64 " task%s failed", all->failed, ran, plural(ran));
        end.status = all->first_status;
    }
    if (end.status && all->results.log)
        hint(&end, "--resume runs those that have not succeeded");
    else if (all->failed > FAILURES_NAMED)
        hint(&end, "--task-log records them all");
    return end;
}

static void describe(struct workload *w, struct buf *out)
{
    const struct tasks *all = (struct tasks *)w;
    const struct task_source *source = &all->source;
    uint64_t done = all->results.succeeded + all->failed;
    uint64_t total = MAX(source->total, source->skipped + done) - source->skipped;
    double seconds = (double)(loop_now(all->pool->fleet->loop) - all->began_ms) / 1000;
    double rate = seconds > 0 ? (double)done / seconds : 0;

    buf_printf(out, "%" PRIu64, done);
    if (source->is_counted)
        buf_printf(out, " of %" PRIu64, total);
    buf_printf(out, " done, %zu running, %" PRIu64 " failed, %.*f/s",
               all->pool->leases.active.count, all->failed,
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

static bool check_options(const struct options *o, struct error *err)
{
    if (is_on_command_line(o, "--report")) {
        fail(err, "--report is for one job");
        return hint(err, "--task-log records each task");
    }
    if (o->ship) {
        fail(err, "--ship cannot tell which program a shell command runs");
        return hint(err, "--ship-file sends files along with each task");
    }
    if (o->debugger.count)
        return fail(err, "--debug-rank is for one job");
    return !o->resume || o->task_log || fail(err, "--resume needs --task-log");
}

struct workload *tasks_new(const struct options *o, char *const *argv, const struct strv *env,
                           struct error *err)
{
    static const struct workload_ops ops = {.start = start,
                                            .advance = advance,
                                            .stop = stop,
                                            .kill = kill_tasks,
                                            .hosts_gone = hosts_gone,
                                            .verdict = verdict,
                                            .describe = describe,
                                            .lose_patience = lose_patience};
    static struct tasks all = {.workload = {&ops}};

    all.options = o;
    all.cache = (struct task_options_cache){.argv = argv, .env = env};
    if (!check_options(o, err) || !task_source_open(&all.source, o, err) ||
        (o->task_log && (all.log_fd = task_log_open(o, &all.source.successes, err)) < 0) ||
        !task_source_check(&all.source, &all.cache, err))
        return NULL;
    return &all.workload;
}
