#include "job/roll_call.h"

#include "placement/host_set.h"

/* A silent host holds up the end no longer than this. Its loss may still be found to be the cause.
 */
enum { ANSWER_MS = 2 * LEAVING_MS };

void roll_call_fini(struct roll_call *r)
{
    awaited_fini(&r->awaited);
    timer_stop(&r->deadline);
}

void roll_call_take(struct roll_call *r, struct job_context *job, struct evidence *e)
{
    struct host_cursor at = host_set_all(buf_span(&job->hosts));
    bool wanted = !r->taken && evidence_wants_roll_call(e, loop_now(job->loop));

    r->taken = true;
    for (uint32_t host; wanted && host_set_next(&at, &host);) {
        awaited_add(&r->awaited, host, 1);
        evidence_note_roll_call(e, host, false);
    }
    if (!wanted || !r->awaited.hosts)
        return;
    trace("asking the hosts which ranks are leaving");
    send_to_job(job, (struct message){.type = MSG_ROLL_CALL, .world = job->id});
    timer_start(&r->deadline, job->loop, ANSWER_MS, wake_owner, job);
}

static void close_if_complete(struct roll_call *r)
{
    if (!r->awaited.hosts)
        timer_stop(&r->deadline);
}

void roll_call_note_answer(struct roll_call *r, struct evidence *e, uint32_t host)
{
    if (!awaited_has(&r->awaited, host))
        return;
    evidence_note_roll_call(e, host, true);
    awaited_take(&r->awaited, host);
    close_if_complete(r);
}

void roll_call_lose_hosts(struct roll_call *r, struct span hosts)
{
    awaited_drop(&r->awaited, hosts);
    close_if_complete(r);
}

bool roll_call_is_open(const struct roll_call *r)
{
    return timer_running(&r->deadline);
}
