#include "pool/tasks.h"

#include "job/deadlines.h"
#include "job/summary.h"
#include "pool/sweep.h"
#include "pool/task_log_file.h"

enum { READ_AT_ONCE = 4096 }; /* lines in one turn of the loop, and one for each task with news */

static void log_with_line(void *ctx, enum log_level level, const char *text)
{
    const struct tasks *all = ctx;
    char *placed = all->group.speaking
                       ? xformat("%s:%u: %s", all->source.name, all->group.speaking->line, text)
                       : NULL;

    output_log(all->pool->output, level, NULL, placed ? placed : text);
    free(placed);
}

static struct parked_task *park(const struct task *t, const struct error *failure)
{
    struct task_line line = {.number = t->line, .text = span_of(t->text)};

    return task_park(line, t->number, failure);
}

static void remove_task(struct tasks *all, struct task *t)
{
    struct task_options *shared = t->shared;

    list_remove(&all->all, &t->link);
    task_free(t);
    task_options_put_back(&all->cache, shared);
}

/* The queued tasks are kept, since the failures may yet turn out to be a sick host's. */
static void stop_if_too_many_failures(struct tasks *all)
{
    if (!sweep_has_too_many_failures(all))
        return;
    LIST_FOR_EACH (t, &all->all, struct task, link) {
        if (!pooled_job_has_begun(&t->pooled) && !t->pooled.refusal && !t->is_probe) {
            list_append(&all->put_off, &park(t, NULL)->link);
            remove_task(all, t);
        }
    }
}

static void note_failure_take(struct tasks *all, struct parked_task *failure)
{
    failure->order = all->failed_runs++;
    if (failure->failed_on == NO_HOST)
        task_results_count_failure_take(&all->results, failure);
    else
        health_hold_take(&all->pool->health, failure);
}

static void finish(struct tasks *all, struct task *t)
{
    struct error verdict = pooled_job_verdict(&t->pooled);
    const struct job *job = t->pooled.job;
    bool cut_short = all->stopped.status && verdict.status == all->stopped.status;
    bool turned_away = !job && verdict.status == all->pool->leases.closed.status;
    bool deserves_rerun = job && t->lease->deserves_rerun;
    bool ran_nothing = deserves_rerun && t->lease->waiter.claim.ranks == 1 && !t->peak_bytes;
    bool had_too_many = sweep_has_too_many_failures(all);

    /* The MPI program that a line names may be the one that it has launched. */
    if (job && !verdict.status && !t->lease->has_had_launches && job_solo_warning(job))
        notice("%s", job_solo_warning(job)->cause);
    buf_clear(&all->record);
    if (all->results.log)
        task_format_record(t, &verdict, &all->record);
    if (!verdict.status)
        task_results_add_success(&all->results,
                                 output_mark(all->pool->output, t->used_stdout, t->used_stderr),
                                 buf_span(&all->record));
    else if (job ? !ran_nothing : !(cut_short || turned_away))
        task_results_log_failure(&all->results, buf_span(&all->record));
    if (verdict.status && !cut_short && !turned_away) {
        struct parked_task *failure = park(t, &verdict);

        failure->failed_on = t->failed_on;
        if (deserves_rerun)
            list_append(&all->pool->health.to_run, &failure->link);
        else
            note_failure_take(all, failure);
    }
    if (t->is_probe)
        health_note_probe(&all->pool->health, t->retried_from, !verdict.status);
    remove_task(all, t);
    all->group.speaking = NULL;
    if (!had_too_many)
        stop_if_too_many_failures(all);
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

static void start_task_take(struct tasks *all, struct parked_task *line)
{
    struct span command, text = span_of(line->text);
    struct error why;
    struct task_options *shared = task_options_get(&all->cache, text, &command, &why);

    if (shared) {
        list_append(&all->all, &task_new(all->pool, shared, line, command, &all->group)->link);
    } else {
        note_failure_take(all, task_park((struct task_line){line->line, text}, line->number, &why));
        stop_if_too_many_failures(all);
    }
    free(line);
}

static uint32_t number_task(struct tasks *all, uint32_t line)
{
    uint32_t number = task_numbers_give(&all->source.numbers, line);

    if (number != line && !all->has_renumbered) {
        notice("%s:%u: this runs as task %u, since another line has succeeded as task %u; the log "
               "has each task's number",
               all->source.name, line, number, line);
        all->has_renumbered = true;
    }
    return number;
}

static struct parked_task *take_first(struct list *list)
{
    struct list_link *first = list->first;

    list_remove(list, first);
    return LIST_ITEM(first, struct parked_task, link);
}

/* Reads and queues the next task. False if no line is available for now. */
static bool read_task(struct tasks *all)
{
    struct task_line line;
    struct error why;

    if (all->put_off.count) {
        start_task_take(all, take_first(&all->put_off));
        return true;
    }

    enum task_result got = task_source_next(&all->source, all->pool->fleet->loop, &line, &why);
    all->spent = got == TASK_NONE && task_source_is_spent(&all->source);
    if (got == TASK_FOUND) {
        start_task_take(all, task_park(line, number_task(all, line.number), NULL));
    } else if (got == TASK_BAD) {
        note_failure_take(all, task_park(line, line.number, &why));
        stop_if_too_many_failures(all);
    }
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

/* After the warning, lines are read only until one shows that there was more to do. */
static bool is_reading(const struct tasks *all)
{
    return (!all->spent || all->put_off.count) && !all->stopped.status &&
           !all->pool->leases.turned_away && !sweep_has_too_many_failures(all);
}

static bool wants_tasks(const struct tasks *all)
{
    return is_reading(all) && all->pool->leases.queue.count < QUEUE_LOOKAHEAD &&
           !task_results_are_congested(&all->results);
}

/* A stream may stay silent for ever, and after the warning none of its tasks could run. A check
 * may yet show that a failed task must run again. */
static bool is_busy(const struct tasks *all)
{
    return all->all.count || (is_reading(all) && (all->source.is_counted || !all->pool->warning)) ||
           (all->pool->health.held && all->pool->nchecking && !all->stopped.status);
}

static void check_for_trouble(struct tasks *all)
{
    struct error why;
    int error = all->results.log ? writer_error(all->results.log, &why) : 0;

    if (error)
        fail(&why, "cannot write the task log %s: %s", all->options->task_log, explain(error));
    else if (all->results.lost)
        fail(&why, "cannot write the tasks' output");
    else if (all->pool->leases.slots.all == 0 && is_busy(all))
        fail(&why, "the pool has lost%s all its hosts",
             checks_count(all->pool->checks, HEALTH_SICK) ? " or set aside" : "");
    else
        return;
    stop(&all->workload, CAUSE_OUTPUT, &why);
}

/* Counts the failures that were no host's fault, and runs the others again. False if there was
 * nothing to do. */
static bool review_failures(struct tasks *all)
{
    struct pool_health *health = &all->pool->health;
    bool is_final = all->stopped.status || all->pool->leases.closed.status;

    health_advance(health);
    if (health->held && !health->to_run.count && !is_busy(all))
        health_conclude(health, is_final);

    bool any = health->failed.count || health->to_run.count;
    while (health->failed.count)
        task_results_count_failure_take(&all->results, take_first(&health->failed));
    while (health->to_run.count) {
        struct parked_task *line = take_first(&health->to_run);

        if (is_final)
            task_results_count_failure_take(&all->results, line);
        else if (sweep_has_too_many_failures(all) && !line->is_probe)
            list_append(&all->put_off, &line->link);
        else
            start_task_take(all, line);
    }
    return any;
}

/* Takes one step with the tasks that are due or unread. False if there is none to take. A line is
 * read as soon as the queue is empty, so that its task can follow the one that ends next. */
static bool take_step(struct tasks *all, size_t *lines_left)
{
    const struct task_group *group = &all->group;
    struct list_link *due = group->granted.count ? group->granted.first : group->due.first;
    bool reads_first = !due || (!group->granted.count && !all->pool->leases.queue.count);

    if (reads_first && *lines_left && wants_tasks(all) && read_task(all)) {
        --*lines_left;
        return true;
    }
    if (due) {
        *lines_left += !group->granted.count;
        advance_task(all, LIST_ITEM(due, struct task, due_link));
        return true;
    }
    if (!*lines_left)
        timer_start(&all->read_on, all->pool->fleet->loop, 0, NULL, NULL);
    return *lines_left && review_failures(all);
}

static bool advance(struct workload *w)
{
    struct tasks *all = (struct tasks *)w;
    size_t lines_left = READ_AT_ONCE;

    task_results_flush(&all->results);
    check_for_trouble(all);
    LIST_FOR_EACH (t, &all->group.shipping, struct task, due_link)
        task_wake(t);
    do
        leases_start_due(&all->pool->leases);
    while (take_step(all, &lines_left));
    submitters_advance(&all->group.submitters);
    task_results_flush(&all->results);
    return is_busy(all) || timer_running(&all->read_on);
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

/* A node 0 that takes over from an earlier one goes on where that one stopped. */
static void resume_if_taking_over(struct tasks *all)
{
    if (!task_log_may_take_over(all->options) || !all->source.successes.count ||
        all->pool->fleet->source.prior_attempts)
        return;
    task_source_forget_log(&all->source);
    writer_add(all->results.log, (struct piece){.text = SPAN(TASK_LOG_FRESH_START)});
}

static void start(struct workload *w, struct pool *pool)
{
    struct tasks *all = (struct tasks *)w;

    all->pool = all->group.submitters.pool = pool;
    all->began_ms = loop_now(pool->fleet->loop);
    all->results.output = pool->output;
    if (all->options->task_log)
        all->results.log = writer_new(pool->fleet->loop, all->log_fd, all->options->task_log);
    resume_if_taking_over(all);
    await_warning(all);
    log_to(log_with_line, all);
}

static void take_launch(struct workload *w, int fd, struct span purpose)
{
    submitters_take_launch(&((struct tasks *)w)->group.submitters, fd, purpose);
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
                                            .verdict = sweep_verdict,
                                            .describe = sweep_describe,
                                            .take_launch = take_launch,
                                            .lose_patience = lose_patience};
    static struct tasks all;

    all.workload.ops = &ops;
    all.options = o;
    all.cache = (struct task_options_cache){.argv = argv, .env = env};
    if (!check_options(o, err) || !task_source_open(&all.source, o, err) ||
        (o->task_log && (all.log_fd = task_log_open(o, &all.source.successes, err)) < 0) ||
        !task_source_check(&all.source, &all.cache, err))
        return NULL;
    return &all.workload;
}
