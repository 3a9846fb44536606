#include "boot/join/client.h"

#include <endian.h>
#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "boot/dial_host.h"
#include "link/net.h"
#include "link/noise.h"

enum {
    CALL_MS = 6000, /* an old address may swallow the call; then the name is looked up afresh */
    FIRST_PAUSE_MS = 50,
    LONGEST_PAUSE_MS = 1000,
    SILENCE_MS = 20000,
};

struct joiner {
    struct loop *loop;
    const struct join *join;
    bool may_lead, over;
    enum join_result result;
    struct call *call;
    struct link *link;
    int listener;
    struct timer pause, deadline;
    uint32_t pause_ms;
    struct error last; /* why we are not in yet */
    struct error *err;
};

static void finish(struct joiner *j, enum join_result result)
{
    j->over = true;
    j->result = result;
}

static void hang_up(struct joiner *j)
{
    call_free(j->call);
    link_free(j->link);
    j->call = NULL;
    j->link = NULL;
}

static bool lead(struct joiner *j)
{
    uint16_t port;

    j->listener = net_listen(NULL, j->join->port, j->join->port, &port);
    if (j->listener >= 0) {
        finish(j, JOIN_LEADS);
    } else if (errno != EADDRINUSE || j->join->node_rank == 0) {
        fail(j->err, "cannot listen on port %u: %s", j->join->port, explain(errno));
        finish(j, JOIN_FAILED);
    } /* Otherwise several nodes share this host, and another was first. */
    return j->over;
}

static void call_again(void *ctx);

static void failed(void *ctx, const struct error *why, bool refused)
{
    struct joiner *j = ctx;

    if (!refused && strcmp(j->last.cause, why->cause) != 0)
        trace("not yet in: %s", why->cause);
    j->last = *why;
    hang_up(j);
    if (refused) {
        *j->err = j->last;
        fail_at(j->err, "cannot join %s:%u: ", j->join->host, j->join->port);
        finish(j, JOIN_FAILED);
        return;
    }
    timer_start(&j->pause, j->loop, j->pause_ms, call_again, j);
    j->pause_ms = MIN(2 * j->pause_ms, LONGEST_PAUSE_MS);
}

static void check_silence(void *ctx)
{
    struct joiner *j = ctx;
    struct error why;

    timer_start(&j->pause, j->loop, SILENCE_MS / 4, check_silence, j);
    if (!net_is_silent(link_fd(j->link), SILENCE_MS))
        return;
    fail(&why, "node 0 has gone silent");
    failed(j, &why, false);
}

static void heard(void *ctx, struct span frame)
{
    struct joiner *j = ctx;
    struct error why;
    enum verdict verdict = verdict_decode(frame, &why);

    if (verdict == VERDICT_WELCOME) {
        link_detach(j->link);
        finish(j, JOIN_WELCOMED);
    } else if (verdict == VERDICT_WAIT) {
        fail(&j->last, "node 0 is still waiting for other hosts");
    } else {
        failed(j, &why, verdict == VERDICT_REFUSED);
    }
}

static void answered(void *ctx, struct link *link, struct span frame)
{
    static const struct link_ops ops = {heard, failed};
    struct joiner *j = ctx;

    hang_up(j);
    j->link = link;
    net_keep_alive(link_fd(link), SILENCE_MS);
    link_attach(link, j->loop, &ops, j);
    check_silence(j);
    heard(j, frame);
}

static bool resolved(void *ctx, const struct addresses *addresses)
{
    struct joiner *j = ctx;

    for (size_t i = 0; j->may_lead && i < addresses->count; i++) {
        if (net_is_own(&addresses->v[i]) && lead(j)) {
            hang_up(j);
            return false;
        }
    }
    return true;
}

static struct codec *codec(void *ctx)
{
    const struct joiner *j = ctx;
    struct noise_hello hello = {.mode = MODE_JOIN};
    uint32_t job = htobe32(fnv1a(span_of(j->join->job_id)));

    memcpy(hello.job, &job, sizeof job);
    return noise_call(&hello, &j->join->key);
}

static void call_again(void *ctx)
{
    static const struct call_ops ops = {{codec, answered, failed}, resolved};
    struct joiner *j = ctx;
    const struct join *join = j->join;
    struct buf greeting = {0};

    greeting_encode((struct greeting){.job_id = span_of(join->job_id),
                                      .name = span_of(join->name),
                                      .nodes = join->nodes,
                                      .node_rank = join->node_rank,
                                      .slots = join->slots},
                    &greeting);
    j->call = call_new(j->loop, join->host, join->port, buf_span(&greeting), CALL_MS, &ops, j);
    buf_fini(&greeting);
}

static void out_of_time(void *ctx)
{
    struct joiner *j = ctx;

    fail(j->err, "cannot join %s:%u within %g s: %s", j->join->host, j->join->port,
         j->join->patience_ms / 1000.0, j->last.cause);
    hint(j->err, "--launch-timeout changes the limit");
    finish(j, JOIN_FAILED);
}

static void signalled(void *ctx, int number)
{
    struct joiner *j = ctx;

    if (!signal_asks_to_end(number))
        return;
    fail(j->err, "interrupted by %s while joining", signal_name(number));
    j->err->status = (uint8_t)(STATUS_SIGNAL + number);
    finish(j, JOIN_FAILED);
}

enum join_result join_job(struct loop *loop, const struct join *join, bool may_lead, int *listener,
                          struct link **link, struct error *err)
{
    struct joiner j = {loop, join, may_lead && join->node_rank == NO_RANK, .err = err};

    j.pause_ms = FIRST_PAUSE_MS;
    fail(&j.last, "no answer yet");
    if (join->node_rank == 0 || (j.may_lead && strcmp(join->host, join->name) == 0))
        lead(&j);
    if (!j.over)
        call_again(&j);
    if (join->patience_ms)
        timer_start(&j.deadline, loop, join->patience_ms, out_of_time, &j);
    loop_on_signal(loop, signalled, &j);
    while (!j.over)
        loop_turn(loop);

    loop_on_signal(loop, NULL, NULL);
    timer_stop(&j.pause);
    timer_stop(&j.deadline);
    *listener = j.listener;
    if (j.result == JOIN_WELCOMED) {
        *link = j.link;
        j.link = NULL;
    }
    hang_up(&j);
    return j.result;
}
