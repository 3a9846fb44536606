/* A job's dealings with its hosts: what they are told, what they say, and their loss. */
#include "job/job.h"
#include "job/mpir.h"
#include "job/restart.h"
#include "placement/host_set.h"

static void send_to_hosts(const struct job *job, struct message m)
{
    m.world = job->context.id;
    send_to_job(&job->context, m);
}

static void send_config(const struct job *job)
{
    struct buf config = {0};

    job_config_encode(&job->context.plan->job, &config);
    send_to_hosts(job, (struct message){MSG_JOB, .payload = buf_span(&config)});
    buf_fini(&config);
}

void job_announce(struct job *job, struct span hosts, const struct host_info *info)
{
    struct job_context *context = &job->context;

    context->info = info;
    buf_clear(&context->hosts);
    buf_add(&context->hosts, hosts);
    context->plan->job.hold = mpir_is_attached();
    if (context->plan->job.ends_unasked)
        awaited_add_all(&job->awaited, hosts, END_ANSWERS);
    send_config(job);
}

void job_add_hosts(struct job *job, struct span hosts, const struct host_info *info)
{
    job_announce(job, hosts, info);
    attempt_resend(&job->attempt);
    job->adding_hosts = job->context.growing = shipping_begin(&job->shipping);
    attempt_advance(&job->attempt);
}

static void send_signal(const struct job *job, int number)
{
    send_to_hosts(
        job, (struct message){
                 MSG_SIGNAL, .job_signal = {(uint8_t)number, job->attempt.signal_serials[number]}});
}

/* Ranks that started now would miss the warning, and be killed at the time limit. */
static void heed_warning(struct job *job, int number)
{
    struct error why;

    fail(&why, "started no more ranks after the warning signal %s", signal_name(number));
    why.status = STATUS_TIMEOUT;
    if (job->stage == JOB_RUN)
        attempt_note_warning(&job->attempt);
    else if (!job->is_final)
        job_stop(job, CAUSE_TIMEOUT, &why);
}

void job_signal(struct job *job, int number)
{
    if (signal_is_warning(job->options, number))
        heed_warning(job, number);
    job->attempt.signal_serials[number] = ++job->signals_sent;
    send_signal(job, number);
}

void job_end_on_hosts(struct job *job, bool at_once)
{
    int interrupt =
        job->stop_cause == CAUSE_INTERRUPT ? job->why_stopped.status - STATUS_SIGNAL : 0;
    struct msg_end end = {at_once, (uint8_t)signal_for_ending(job->options, interrupt)};

    if (!job->is_final && !job->context.plan->job.ends_unasked)
        awaited_add_all(&job->awaited, buf_span(&job->context.hosts), END_ANSWERS);
    job->is_final = true;
    send_to_hosts(job, (struct message){MSG_END, .end = end});
}

/* In a tree that outlives the job, it has delivered all its output and cleaned up. */
static bool has_finished(const struct job *job, uint32_t host)
{
    return job->is_final && !job->awaits_tree && !awaited_has(&job->awaited, host);
}

/* Until it has started, its owner judges what a loss means; and a spare's loss means nothing. */
static bool is_needed(const struct job *job, uint32_t host)
{
    const struct job_context *context = &job->context;
    bool active = !context->active;

    for (size_t i = 0; context->active && i < context->nactive; i++)
        active |= context->active[i] == host;
    active = active || attempt_uses_host(&job->attempt, host); /* spawned ranks may use a spare */
    return active && job->stage >= JOB_SHIP && job->stage <= JOB_END &&
           host_set_has(buf_span(&context->hosts), host) && !has_finished(job, host);
}

static void note_loss(struct job *job, uint32_t host, enum loss loss, const struct error *why,
                      bool is_news)
{
    struct attempt *attempt = &job->attempt;
    uint64_t now = loop_now(job->context.loop);
    bool goes_on = job->options->survive && job->stage >= JOB_RUN;

    if (goes_on && is_news)
        notice("%s", why->cause);
    evidence_note_loss(&attempt->evidence, host, loss, why, goes_on, now);
}

static void lose_hosts(struct job *job, const struct message *m)
{
    struct host_cursor at = host_set_all(buf_span(&job->context.hosts));
    struct error why = error_from_text(m->lost.why);
    uint32_t needed = NO_HOST, known = NO_HOST;
    struct buf left = {0};

    for (uint32_t host; host_set_next(&at, &host);) {
        bool lost = host_set_has(m->hosts, host);

        host_set_add(&left, host, !lost);
        known = lost ? host : known;
        if (lost && needed == NO_HOST && is_needed(job, host))
            needed = host;
    }
    if (needed != NO_HOST)
        note_loss(job, needed, m->lost.loss, &why, !m->lost.was_leaving);
    else if (known != NO_HOST && (job->stage == JOB_SHIP || job->stage == JOB_RUN))
        notice("%s; it was a spare", why.cause);
    buf_fini(&job->context.hosts);
    job->context.hosts = left;
    awaited_drop(&job->awaited, m->hosts);
    shipping_lose_hosts(&job->shipping, m->hosts);
    attempt_lose_hosts(&job->attempt, m->hosts, m->lost.loss);
}

/* Each of these does nothing at a host that has had it. */
static void resend(struct job *job)
{
    if (job->stage == JOB_OVER)
        return;
    send_config(job);
    attempt_resend(&job->attempt);
    if (job->input)
        input_resend(job->input);
    for (int number = 1; number <= MAX_SIGNAL; number++)
        if (job->attempt.signal_serials[number])
            send_signal(job, number);
    if (job->is_final)
        send_to_hosts(job, (struct message){MSG_END});
    shipping_rewind(&job->shipping);
}

void job_hosts_gone(struct job *job)
{
    shipping_lose_hosts(&job->shipping, buf_span(&job->context.hosts));
    buf_clear(&job->context.hosts);
    awaited_fini(&job->awaited);
    attempt_drop_worlds(&job->attempt);
    job->awaits_tree = false;
}

bool job_take(struct job *job, const struct message *m)
{
    struct error why;

    switch (m->type) {
    case MSG_LOST:
        lose_hosts(job, m);
        return true;
    case MSG_LEAVING:
        why = error_from_text(m->error);
        if (is_needed(job, m->host))
            note_loss(job, m->host, LOSS_DEAD, &why, true);
        return true;
    case MSG_FAIL:
        why = error_from_text(m->error);
        if (m->world == job->context.id || rank_table_world(&job->attempt.ranks, m->world))
            job_fail(job, CAUSE_START, &why);
        return true;
    case MSG_ROLL_ANSWER:
        roll_call_note_answer(&job->attempt.roll_call, &job->attempt.evidence, m->host);
        return true;
    case MSG_SHIPPED:
        shipping_note_received(&job->shipping, m->host);
        return true;
    case MSG_REATTACHED:
        resend(job);
        return true;
    case MSG_ALIVE:
        if (job->stage == JOB_RUN && !job->attempt.evidence.must_end)
            deadlines_note_life(&job->deadlines);
        return true;
    case MSG_STATUS:
        return surveys_take_answer(&job->surveys, m);
    case MSG_STDIN_TAKEN:
        if (job->input)
            input_take(job->input, m);
        return true;
    case MSG_STDOUT_END:
    case MSG_STDERR_END:
        if (m->world == job->context.id)
            awaited_take(&job->awaited, m->host);
        return attempt_take(&job->attempt, m);
    default:
        return attempt_take(&job->attempt, m);
    }
}
