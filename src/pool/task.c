#include "pool/task.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "boot/attach.h"
#include "job/summary.h"

enum { LABEL_MAX = 200, STRAYS_MS = 2000 };

static void move_to(struct task *t, struct list *list)
{
    if (t->due_in)
        list_remove(t->due_in, &t->due_link);
    if (list)
        list_append(list, &t->due_link);
    t->due_in = list;
}

void task_wake(struct task *t)
{
    if (t->due_in != &t->group->due && t->due_in != &t->group->granted)
        move_to(t, &t->group->due);
}

static void wake(void *ctx)
{
    task_wake(ctx);
}

static void granted(void *ctx, struct grant grant)
{
    struct task *t = ctx;

    pooled_job_grant_take(&t->pooled, grant);
    move_to(t, &t->group->granted);
}

static void refused(void *ctx, const struct error *why)
{
    struct task *t = ctx;

    pooled_job_stop(&t->pooled, CAUSE_START, why);
    task_wake(t);
}

static void warned(void *ctx, const struct error *why)
{
    struct task *t = ctx;

    pooled_job_warn(&t->pooled, why);
    task_wake(t);
}

static bool deliver(void *ctx, const struct message *m)
{
    struct task *t = ctx;

    if (m->type == MSG_REATTACHED && t->lease->submitters.count)
        t->lease->deserves_rerun = true;
    if (m->type == MSG_EXIT) {
        t->cpu_us += m->exit.cpu_us;
        t->peak_bytes = MAX(t->peak_bytes, m->exit.peak_bytes);
    }
    t->used_stdout |= m->type == MSG_STDOUT;
    t->used_stderr |= m->type == MSG_STDERR;
    task_wake(t);

    const struct task *before = t->group->speaking;
    bool valid = true;

    t->group->speaking = t;
    if (m->type == MSG_NOTE && m->note.is_notice) /* notice() adds the task's line number */
        notice("%.*s", SPAN_ARG(m->note.text));
    else
        valid = pooled_job_take(&t->pooled, m);
    t->group->speaking = before;
    return valid;
}

static void send_to_pool(void *ctx, const struct message *m)
{
    lease_send(((struct task *)ctx)->lease, m);
}

static bool is_congested(void *ctx, enum lane lane)
{
    return fleet_is_congested(((struct task *)ctx)->pool->fleet, lane);
}

static void describe_wait(void *ctx, struct buf *out)
{
    buf_puts(out, "free slots in the pool");
}

static void renew(void *ctx)
{
    lease_renew(((struct task *)ctx)->lease);
    task_wake(ctx);
}

static void note_limit_is_due(void *ctx)
{
    struct task *t = ctx;

    t->limit_is_due = true;
    task_wake(t);
}

/* Ends the task's launches. True once none of their ranks is left. */
static bool end_launches(void *ctx)
{
    struct task *t = ctx;
    struct lease *l = t->lease;

    if (!l)
        return true;
    submitters_drop(l);
    if (t->pool->fleet->stage >= FLEET_ENDING)
        return true;
    if (l->launch_was_cut_off && !pooled_job_is_over(&t->pooled))
        timer_start(&t->cut_off, t->pool->fleet->loop,
                    t->pool->plan->tree.host_ms / 2 + ATTACH_CALL_MS + STRAYS_MS, wake, t);
    l->launch_was_cut_off = false;
    t->pooled.needs_new_slots |=
        l->has_lent || l->launch_lost_host || l->launch_failed_on != NO_HOST;
    return !l->launches.count && !timer_running(&t->cut_off);
}

static void attempt_ended(void *ctx, const struct failure *f)
{
    struct task *t = ctx;

    t->failed_on = f && !t->is_probe ? pool_note_failure(t->pool, t->lease, f) : NO_HOST;
    if (!f)
        pool_note_success(t->pool, t->lease);
    if (!f || pooled_job_is_over(&t->pooled))
        return;
    if (!t->earlier.len)
        buf_u8(&t->earlier, '[');
    json_string(&t->earlier, NULL, f->cause);
}

/* DIR/NAME becomes DIR/NUMBER/NAME. */
static char *own_pattern(const struct task *t, const char *pattern)
{
    if (!pattern || t->shared->has_own_files)
        return pattern ? xstrdup(pattern) : NULL;

    const char *name = file_base_name(pattern);
    return xformat("%.*s%u/%s", (int)(name - pattern), pattern, t->number, name);
}

/* Fills WORDS with those of SHARED, then LAST and a NULL. Every text is borrowed. */
static struct strv view_with(const struct strv *shared, char *last, char **words)
{
    for (size_t i = 0; i < shared->count; i++)
        words[i] = shared->v[i];
    words[shared->count] = last;
    return (struct strv){words, shared->count + 1};
}

/* The task's program is the shared one, with the command as its last argument and the task's number
 * as its last variable. The two lists, the texts and the task are one block of memory. */
static struct task *allocate(const struct app *app, const struct parked_task *line,
                             struct span command)
{
    size_t words = app->argv.count + 2 + app->env.count + 2;
    size_t label_size = sizeof "line 4294967295: " + MIN(command.len, LABEL_MAX);
    struct task *t =
        xcalloc(1, sizeof *t + words * sizeof(char *) + label_size + strlen(line->text) + 1);

    t->label = (char *)(t->words + words);
    t->text = t->label + label_size;
    t->command = t->text + (command.ptr - line->text);
    stpcpy(t->text, line->text);
    snprintf(t->label, label_size, "line %u: %.*s", line->line, LABEL_MAX, t->command);
    snprintf(t->variable, sizeof t->variable, "MUSTER_TASK=%u", line->number);
    t->app = *app;
    t->app.argv = view_with(&app->argv, t->command, t->words);
    t->app.env = view_with(&app->env, t->variable, t->words + app->argv.count + 2);
    t->apps = (struct apps){&t->app, 1};
    return t;
}

static void make_options(struct task *t)
{
    const struct options *shared = &t->shared->options;

    if (!shared->stdout_pattern && !shared->stderr_pattern && !shared->tag)
        return;

    struct options *o = t->options = NEW(struct options);
    *o = *shared;
    o->stdout_pattern = own_pattern(t, shared->stdout_pattern);
    o->stderr_pattern = own_pattern(t, shared->stderr_pattern);
    if (o->tag)
        o->tag = *o->tag == '[' ? xformat("[%u:%s", t->line, o->tag + 1)
                                : xformat("%u:%s", t->line, o->tag);
}

static void free_options(struct options *o)
{
    if (!o)
        return;
    free(o->stdout_pattern);
    free(o->stderr_pattern);
    free(o->tag);
    free(o);
}

struct parked_task *task_park(struct task_line line, uint32_t number, const struct error *failure)
{
    struct span cause = span_of(failure ? failure->cause : "");
    struct parked_task *p = xcalloc(1, sizeof *p + line.text.len + 1 + cause.len + 1);

    p->line = line.number;
    p->number = number;
    p->failed_on = NO_HOST;
    p->status = failure ? failure->status : 0;
    p->cause = memcpy(p->text + line.text.len + 1, cause.ptr, cause.len);
    memcpy(p->text, line.text.ptr, line.text.len);
    return p;
}

struct task *task_new(struct pool *pool, struct task_options *shared,
                      const struct parked_task *line, struct span command, struct task_group *group)
{
    static const struct pooled_job_ops job_ops = {.job = {.send = send_to_pool,
                                                          .is_congested = is_congested,
                                                          .describe_wait = describe_wait,
                                                          .ask_relay = note_limit_is_due,
                                                          .wake = wake},
                                                  .renew = renew,
                                                  .attempt_ended = attempt_ended,
                                                  .may_restart = end_launches};
    static const struct lease_ops lease_ops = {.granted = granted,
                                               .refused = refused,
                                               .deliver = deliver,
                                               .warned = warned,
                                               .launches_changed = wake};
    struct task *t = allocate(shared->options.apps.v, line, command);
    struct error why;

    t->pool = pool;
    t->group = group;
    t->shared = shared;
    t->retried_from = line->failed_on;
    t->is_probe = line->is_probe;
    t->failed_on = NO_HOST;
    t->line = line->line;
    t->number = line->number;
    make_options(t);
    pooled_job_init(&t->pooled,
                    (struct job_setup){.loop = pool->fleet->loop,
                                       .plan = &shared->plan,
                                       .options = t->options,
                                       .apps = &t->apps,
                                       .output = pool->output,
                                       .name = t->label,
                                       .ctx = t},
                    shared->demand.exact, &job_ops);
    t->lease = lease_open(&pool->leases,
                          &(struct lease_request){.demand = &shared->demand,
                                                  .label = t->label,
                                                  .ops = &lease_ops,
                                                  .ctx = t,
                                                  .failed_on = line->failed_on},
                          &why);
    if (!t->lease)
        refused(t, &why);
    return t;
}

void task_free(struct task *t)
{
    timer_stop(&t->cut_off);
    if (t->lease) {
        submitters_drop(t->lease);
        lease_close(t->lease);
    }
    if (pooled_job_has_begun(&t->pooled))
        output_forget_job(t->pool->output, t->pooled.grant.number << WORLD_BITS,
                          !t->shared->has_own_files);
    pooled_job_fini(&t->pooled);
    move_to(t, NULL);
    free_options(t->options);
    buf_fini(&t->earlier);
    free(t);
}

static void discount_waits(struct task *t)
{
    uint64_t now = loop_now(t->pool->fleet->loop);

    if (t->is_waiting)
        t->waited_ms += now - t->waiting_since_ms;
    t->is_waiting = t->pooled.job && lease_is_waiting(t->lease);
    t->waiting_since_ms = now;
    if (t->limit_is_due && !t->is_waiting) {
        job_confirm_time(t->pooled.job, t->waited_ms);
        t->limit_is_due = false;
        t->waited_ms = 0;
    }
}

bool task_advance(struct task *t)
{
    int warning = pooled_job_allocation_warning(&t->pooled);

    if (warning && !t->pool->warning)
        pool_note_warning(t->pool, warning);
    discount_waits(t);
    move_to(t, NULL);
    if (t->lease && !t->lease->is_reclaiming)
        submitters_resume(t->lease);

    bool running = pooled_job_advance(&t->pooled) || !end_launches(t);
    if (!t->due_in && t->pooled.job && job_is_shipping(t->pooled.job))
        move_to(t, &t->group->shipping);
    return running;
}

void task_format_record(const struct task *t, const struct error *verdict, struct buf *out)
{
    const struct job *job = t->pooled.job;
    uint64_t now_ms = clock_wall_ms();
    struct task_record record = {
        .line = t->line,
        .number = t->number,
        .id = task_id(span_of(t->text)),
        .options = t->shared->text,
        .command = t->command,
        .hosts = &t->pooled.grant.hosts,
        .verdict = verdict,
        .earlier = buf_span(&t->earlier),
        .restarts = job ? job_restarts(job) : 0,
        .started_ms = pooled_job_has_begun(&t->pooled) ? pooled_job_started_ms(&t->pooled) : now_ms,
        .ended_ms = now_ms,
        .cpu_us = t->cpu_us,
        .peak_bytes = t->peak_bytes};

    task_record_format(&record, out);
}
