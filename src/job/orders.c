#include "job/orders.h"

#include "job/queries.h"
#include "job/restart.h"

static void send_to_hosts(const struct job *job, struct message m)
{
    m.world = job->context.id;
    send_to_job(&job->context, m);
}

void orders_encode_config(const struct plan *plan, struct buf *out)
{
    struct job_config sent = plan->job;

    if (sent.shares_env)
        sent.env = (struct strv){0};
    job_config_encode(&sent, out);
}

static void send_config(const struct job *job)
{
    struct buf config = {0};

    orders_encode_config(&job->plan, &config);
    send_to_hosts(job, (struct message){.type = MSG_JOB, .payload = buf_span(&config)});
    buf_fini(&config);
}

void orders_note_hosts(struct job *job, struct span hosts)
{
    buf_clear(&job->context.hosts);
    buf_add(&job->context.hosts, hosts);
    if (job->plan.job.ends_unasked)
        awaited_add_all(&job->awaited, hosts, END_ANSWERS);
}

void orders_announce(struct job *job, struct span hosts)
{
    orders_note_hosts(job, hosts);
    send_config(job);
}

static void send_signal(const struct job *job, int number)
{
    send_to_hosts(job,
                  (struct message){.type = MSG_SIGNAL,
                                   .job_signal = {.number = (uint8_t)number,
                                                  .serial = job->attempt.signal_serials[number]}});
}

void orders_signal(struct job *job, int number)
{
    job->attempt.signal_serials[number] = ++job->signals_sent;
    send_signal(job, number);
}

void orders_end(struct job *job, bool at_once)
{
    struct msg_end end = {.at_once = at_once,
                          .signal =
                              (uint8_t)signal_for_ending(job->plan.options, job_interrupt(job))};

    if (job->ending == ENDING_NONE) {
        job->ending = ENDING_ON_HOSTS;
        if (!job->plan.job.ends_unasked)
            awaited_add_all(&job->awaited, buf_span(&job->context.hosts), END_ANSWERS);
    }
    send_to_hosts(job, (struct message){.type = MSG_END, .end = end});
}

void orders_repeat(struct job *job)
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
    if (job->ending != ENDING_NONE)
        send_to_hosts(job, (struct message){.type = MSG_END});
    shipping_rewind(&job->shipping);
}
