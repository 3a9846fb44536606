#include "pool/task.h"

#include <string.h>

#include "base/clock.h"
#include "base/env.h"
#include "base/file.h"
#include "job/summary.h"

enum { LABEL_MAX = 200 };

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
    if (t->due_in != &t->group->due)
        move_to(t, &t->group->due);
}

static void wake(void *ctx)
{
    task_wake(ctx);
}

static void granted(void *ctx, struct span grant)
{
    struct task *t = ctx;

    pooled_job_grant(&t->pooled, grant);
    task_wake(t);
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

    if (m->type == MSG_EXIT) {
        t->record.cpu_us += m->exit.cpu_us;
        t->record.peak_bytes = MAX(t->record.peak_bytes, m->exit.peak_bytes);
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
}

/* DIR/NAME becomes DIR/NUMBER/NAME. */
static char *own_pattern(const struct task *t, const char *pattern)
{
    if (!pattern || t->shared->has_own_files)
        return pattern ? xstrdup(pattern) : NULL;

    const char *name = file_base_name(pattern);
    return xformat("%.*s%u/%s", (int)(name - pattern), pattern, t->record.number, name);
}

static void make_options(struct task *t, struct span command)
{
    const struct options *shared = &t->shared->options;
    struct options *o = &t->options;

    *o = *shared;
    o->apps = (struct apps){0};
    apps_copy(&o->apps, &shared->apps);
    strv_add_take(&o->apps.v[0].argv, span_dup(command));
    env_put_take(&o->apps.v[0].env, xformat("MUSTER_TASK=%u", t->record.number));
    o->stdout_pattern = own_pattern(t, shared->stdout_pattern);
    o->stderr_pattern = own_pattern(t, shared->stderr_pattern);
    if (o->tag)
        o->tag = *o->tag == '[' ? xformat("[%u:%s", t->record.line, o->tag + 1)
                                : xformat("%u:%s", t->record.line, o->tag);
}

struct task *task_new(struct pool *pool, struct task_options *shared, struct task_line line,
                      uint32_t number, struct span command, struct task_group *group)
{
    static const struct pooled_job_ops job_ops = {.job = {.send = send_to_pool,
                                                          .is_congested = is_congested,
                                                          .describe_wait = describe_wait,
                                                          .wake = wake},
                                                  .renew = renew};
    static const struct lease_ops lease_ops = {
        .granted = granted, .refused = refused, .deliver = deliver, .warned = warned};
    struct task *t = NEW(struct task);
    struct error why;

    t->pool = pool;
    t->group = group;
    t->shared = shared;
    t->record = (struct task_record){.line = line.number,
                                     .number = number,
                                     .id = task_id(line.text),
                                     .options = shared->text,
                                     .command = span_dup(command)};
    t->label = xformat("line %u: %.*s", line.number, LABEL_MAX, t->record.command);
    make_options(t, command);
    t->plan = shared->plan;
    t->plan.options = &t->options;
    pooled_job_init(&t->pooled,
                    (struct job_setup){.loop = pool->fleet->loop,
                                       .plan = &t->plan,
                                       .output = pool->output,
                                       .name = t->label,
                                       .ctx = t},
                    shared->demand.exact, &job_ops);
    t->lease = lease_open(&pool->leases, &shared->demand, t->label, &lease_ops, t, &why);
    if (!t->lease)
        refused(t, &why);
    return t;
}

void task_free(struct task *t)
{
    if (t->lease)
        lease_close(t->lease);
    if (t->pooled.job)
        output_forget_job(t->pool->output, job_id(t->pooled.job), !t->shared->has_own_files);
    pooled_job_fini(&t->pooled);
    move_to(t, NULL);
    apps_fini(&t->options.apps);
    free(t->options.stdout_pattern);
    free(t->options.stderr_pattern);
    free(t->options.tag);
    free((char *)t->record.command);
    free(t->label);
    free(t);
}

bool task_advance(struct task *t)
{
    int warning = pooled_job_allocation_warning(&t->pooled);

    if (warning && !t->pool->warning)
        pool_note_warning(t->pool, warning);
    move_to(t, NULL);

    bool running = pooled_job_advance(&t->pooled);
    if (!t->due_in && t->pooled.job && job_is_shipping(t->pooled.job))
        move_to(t, &t->group->shipping);
    return running;
}

void task_format_record(struct task *t, struct buf *out)
{
    const struct job *job = t->pooled.job;
    struct error verdict = pooled_job_verdict(&t->pooled);
    struct task_record record = t->record;

    record.hosts = &t->pooled.grant.hosts;
    record.verdict = &verdict;
    record.restarts = job ? job_restarts(job) : 0;
    record.ended_ms = clock_wall_ms();
    record.started_ms = job ? job_started_ms(job) : record.ended_ms;
    task_record_format(&record, out);
}
