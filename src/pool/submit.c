#include "pool/submit.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>

#include "base/env.h"
#include "base/text.h"
#include "base/version.h"
#include "console/progress.h"
#include "hosts/fleet.h"
#include "job/summary.h"
#include "launcher/supervisor.h"
#include "pool/channel.h"
#include "pool/pooled_job.h"
#include "pool/request.h"

enum { LABEL_MAX = 200, LONG_WAIT_MS = 10000 };

struct submission {
    struct supervisor supervisor;
    struct plan plan;
    struct demand demand;
    struct pooled_job pooled;
    struct channel channel;
    struct progress progress;
    struct timer final_wait;
    bool paused, told_of_warning;
    uint32_t task; /* the job number of the task that this launch is inside, or 0 */
    enum { LOAN_OPEN, LOAN_RETURNING, LOAN_RETURNED } loan; /* of that task's slots */
};

const char *submit_target(const struct options *o, const struct strv *env)
{
    const char *name = env_get(env, POOL_VARIABLE);

    if (!name || !*name || o->pool || o->tasks || o->dry_run || o->doctor ||
        is_on_command_line(o, "--join") || is_on_command_line(o, "--connect"))
        return NULL;
    return name;
}

static void send_to_pool(void *ctx, const struct message *m)
{
    channel_send_message(&((struct submission *)ctx)->channel, m);
}

static bool is_congested(void *ctx, enum lane lane)
{
    return ((struct submission *)ctx)->channel.out.len >= CHANNEL_CONGESTED;
}

static void describe_wait(void *ctx, struct buf *out)
{
    uint32_t ranks = ((struct submission *)ctx)->demand.ranks;

    if (ranks)
        buf_printf(out, "%u free slot%s in the pool", ranks, plural(ranks));
    else
        buf_puts(out, "the whole pool, since the job has no -n");
}

static void renew(void *ctx)
{
    struct submission *s = ctx;

    s->paused = false;
    channel_send(&s->channel, FRAME_RENEW, NO_BYTES);
}

static void attempt_ended(void *ctx, const struct failure *f)
{
    struct buf body = {0};

    buf_u8(&body, f != NULL);
    if (f) {
        buf_u32(&body, f->host);
        buf_u8(&body, f->ran_nothing);
        buf_u32(&body, f->lasted_ms);
        buf_text(&body, f->cause);
    }
    channel_send(&((struct submission *)ctx)->channel, FRAME_OUTCOME, buf_span(&body));
    buf_fini(&body);
}

static void ping(void *ctx)
{
    channel_send(&((struct submission *)ctx)->channel, FRAME_PING, NO_BYTES);
}

static bool take_pong(struct submission *s, struct reader r)
{
    uint64_t stopped_ms = reader_u64(&r);

    if (!reader_done(&r) || !s->pooled.job)
        return false;
    job_confirm_time(s->pooled.job, stopped_ms);
    return true;
}

static bool take_grant(struct submission *s, struct span body)
{
    const struct pooled_job *p = &s->pooled;
    struct grant grant;
    bool valid = grant_decode(&grant, body) &&
                 (!p->exact || grant.hosts.count == p->setup.plan->hosts.count);

    if (valid)
        pooled_job_grant_take(&s->pooled, grant);
    else
        grant_fini(&grant);
    return valid;
}

static bool take_frame(void *ctx, enum frame_kind kind, struct span body)
{
    struct submission *s = ctx;
    struct reader r = reader_of(body);
    struct message m;
    struct error why;

    if (kind == FRAME_MESSAGE)
        return message_decode(&m, body) && pooled_job_take(&s->pooled, &m);
    if (kind == FRAME_GRANT)
        return take_grant(s, body);
    if (kind == FRAME_PONG)
        return take_pong(s, r);
    if (kind == FRAME_RESUME) {
        s->loan = LOAN_RETURNED;
        return true;
    }

    enum cause cause = reader_u8(&r);
    error_decode(&why, &r);
    if ((kind != FRAME_STOP && kind != FRAME_LAST_ATTEMPT) || !reader_done(&r) ||
        cause > CAUSE_INTERRUPT)
        return false;
    if (kind == FRAME_STOP)
        pooled_job_stop(&s->pooled, cause, &why);
    else
        pooled_job_warn(&s->pooled, &why);
    return true;
}

static void lose_pool(void *ctx)
{
    struct submission *s = ctx;
    struct error why;

    channel_close(&s->channel);
    s->loan = LOAN_RETURNED;
    fail(&why, "lost the pool: its muster has exited");
    pooled_job_abandon(&s->pooled, &why);
}

static void pace_output(struct submission *s)
{
    const struct output *output = &s->supervisor.output;
    bool full = MAX(output_backlog(output, LANE_STDOUT), output_backlog(output, LANE_STDERR)) >=
                CHANNEL_CONGESTED;

    if (full != s->paused)
        send_to_pool(s, &(struct message){
                            .type = MSG_PAUSE, .world = job_id(s->pooled.job), .pause = {full}});
    s->paused = full;
}

/* Tells the pool that the allocation is ending, since that ends every job in the pool. */
static void share_warning(struct submission *s)
{
    uint8_t number = (uint8_t)pooled_job_allocation_warning(&s->pooled);

    if (number && !s->told_of_warning)
        channel_send(&s->channel, FRAME_WARNED, BYTES_OF(number));
    s->told_of_warning = number;
}

static bool describe_progress(void *ctx, struct buf *out)
{
    struct submission *s = ctx;

    if (s->pooled.job) {
        job_describe_wait(s->pooled.job, out);
    } else {
        buf_puts(out, "waiting for ");
        describe_wait(s, out);
    }
    /* A tool such as ctest may be counting the time. In a sweep, to wait is the normal thing. */
    return !s->task && !s->pooled.has_slots &&
           loop_now(s->progress.loop) - s->progress.began_ms >= LONG_WAIT_MS;
}

/* The rest of the task's line must not run until the task has its slots again. */
static bool awaits_return_of_loan(struct submission *s)
{
    if (!s->task || s->supervisor.interrupted)
        return false;
    if (s->loan == LOAN_OPEN) {
        s->loan = LOAN_RETURNING;
        channel_send(&s->channel, FRAME_DONE, NO_BYTES);
    }
    return s->loan != LOAN_RETURNED;
}

static bool advance(void *ctx)
{
    struct submission *s = ctx;

    share_warning(s);
    channel_flush(&s->channel); /* which may make room for more of the shipped files */

    bool running = pooled_job_advance(&s->pooled);
    struct job *job = s->pooled.job;
    if (job)
        supervisor_watch(&s->supervisor, job);
    if (job && running)
        pace_output(s);
    progress_set(&s->progress, running && (!job || job_stage(job) < JOB_RUN));
    running = running || awaits_return_of_loan(s);
    /* While the job ships files, room in the socket must wake the loop for the next part. */
    if (job && job_stage(job) == JOB_SHIP)
        watch_set(&s->channel.watch, POLLIN | (s->channel.out.len ? POLLOUT : 0));
    else
        channel_flush(&s->channel);
    return running;
}

static void stop(void *ctx, enum cause cause, const struct error *why)
{
    pooled_job_stop(&((struct submission *)ctx)->pooled, cause, why);
}

static void kill_job(void *ctx)
{
    struct submission *s = ctx;

    if (s->pooled.job)
        job_kill(s->pooled.job);
    if (!timer_running(&s->final_wait)) /* the pool finishes what is left */
        timer_start(&s->final_wait, s->supervisor.loop, FINAL_WAIT_MS, lose_pool, s);
}

static void pass_signal(void *ctx, int number)
{
    struct submission *s = ctx;

    if (s->pooled.job)
        job_signal(s->pooled.job, number);
    channel_flush(&s->channel);
}

static void suspend(void *ctx, bool suspended)
{
    pass_signal(ctx, suspended ? SIGSTOP : SIGCONT);
}

static void send_request(struct submission *s, const struct options *o)
{
    struct buf label = {0}, body = {0};

    strv_join(&o->apps.v[0].argv, " ", &label);
    buf_text(&body, muster_build);
    buf_bytes(&body, (struct span){label.ptr, MIN(label.len, LABEL_MAX)});
    buf_u32(&body, s->task);
    demand_encode(&s->demand, &body);
    channel_send(&s->channel, FRAME_SUBMIT, buf_span(&body));
    channel_flush(&s->channel);
    buf_fini(&label);
    buf_fini(&body);
}

/* A launch that asks for no GPUs uses those of its task, and so must stay on the task's host. */
static void share_gpus_of_task(struct submission *s, struct span host, const struct strv *env)
{
    struct error ignored; /* the pool knows the host by this name */

    if (!host.len || s->demand.gpus || s->demand.hosts.count)
        return;

    char *name = span_dup(host);
    hosts_add(&s->demand.hosts, &(struct host){.name = name}, &ignored);
    free(name);
    for (size_t i = 0; i < env->count; i++)
        if (span_among(env_name(env->v[i]), "CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES "
                                            "HIP_VISIBLE_DEVICES ZE_AFFINITY_MASK"))
            strv_add(&s->plan.job.env, env->v[i]);
}

/* ADDRESS is the value of POOL_VARIABLE. */
static int call_pool(struct submission *s, struct span address, const struct strv *env)
{
    char name[64];
    struct span socket_name = span_cut(&address, '/');

    snprintf(name, sizeof name, "%.*s", SPAN_ARG(socket_name));
    span_u32(span_cut(&address, '/'), UINT32_MAX, &s->task);
    share_gpus_of_task(s, address, env);
    return pool_socket_connect(name);
}

bool submit(const char *pool, struct options *o, const struct strv *env, int *status,
            struct error *err)
{
    static const struct supervisor_ops ops = {.advance = advance,
                                              .stop = stop,
                                              .kill = kill_job,
                                              .signal = pass_signal,
                                              .suspend = suspend};
    static const struct pooled_job_ops job_ops = {.job = {.send = send_to_pool,
                                                          .is_congested = is_congested,
                                                          .describe_wait = describe_wait,
                                                          .ask_relay = ping},
                                                  .renew = renew,
                                                  .attempt_ended = attempt_ended};
    static const struct channel_ops channel_ops = {.frame = take_frame, .closed = lose_pool};
    static struct submission s; /* its workers may outlast this call */
    struct output *output = &s.supervisor.output;

    if (!request_init(&s.plan, &s.demand, o, env, err))
        return false;

    int fd = call_pool(&s, span_of(pool), env);
    if (fd < 0) {
        fail(err, "cannot reach the pool that " POOL_VARIABLE " names: %s",
             errno == ECONNREFUSED ? "it has ended, or is on another host"
             : errno == EACCES     ? "it is another user's"
                                   : explain(errno));
        return hint(err, "unset " POOL_VARIABLE " to launch outside the pool");
    }

    struct loop *loop = loop_new(err);
    if (!loop)
        return false;
    channel_open_take(&s.channel, loop, fd, &channel_ops, &s);
    send_request(&s, o);
    supervisor_init(&s.supervisor, loop, &ops, &s);
    pooled_job_init(&s.pooled,
                    (struct job_setup){.loop = loop,
                                       .plan = &s.plan,
                                       .output = output,
                                       .input = &s.supervisor.input,
                                       .ctx = &s},
                    s.demand.exact, &job_ops);
    s.progress =
        (struct progress){.loop = loop, .output = output, .describe = describe_progress, .ctx = &s};
    supervisor_run(&s.supervisor);
    channel_close(&s.channel);
    timer_stop(&s.final_wait);

    *err = s.pooled.job ? supervisor_conclude(&s.supervisor) : pooled_job_verdict(&s.pooled);
    *status = err->status;
    supervisor_finish(&s.supervisor);
    return s.pooled.job;
}
