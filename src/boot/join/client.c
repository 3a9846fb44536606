#include "boot/join/client.h"

#include <endian.h>
#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "boot/attach.h"
#include "boot/dial_host.h"
#include "link/net.h"
#include "link/noise.h"

enum {
    CALL_MS = 6000, /* a stale address may drop the call; then the name is looked up again */
    FIRST_PAUSE_MS = 50,
    LONGEST_PAUSE_MS = 1000,
    SILENCE_MS = 20000,
};

struct join_client {
    struct loop *loop;
    const struct join *join;
    bool may_lead, over, was_spare;
    enum join_result result;
    struct call *call;
    struct link *link;
    struct attach_contact parent; /* where node 0 has sent this host */
    struct attach_call *parent_call;
    int listener;
    struct timer pause, deadline;
    uint32_t pause_ms;
    struct error last; /* why the last try did not get this host in */
    struct error *err;
};

static void finish(struct join_client *c, enum join_result result)
{
    c->over = true;
    c->result = result;
}

static void disconnect(struct join_client *c)
{
    call_free(c->call);
    link_free(c->link);
    attach_call_free(c->parent_call);
    attach_contact_fini(&c->parent);
    c->call = NULL;
    c->parent_call = NULL;
    c->link = NULL;
}

static bool try_to_listen(struct join_client *c)
{
    uint16_t port;

    c->listener = net_listen(NULL, c->join->port, c->join->port, &port);
    if (c->listener >= 0) {
        finish(c, JOIN_LEADS);
    } else if (errno != EADDRINUSE || c->join->node_rank == 0) {
        fail(c->err, "cannot listen on port %u: %s", c->join->port, explain(errno));
        finish(c, JOIN_FAILED);
    } /* Otherwise several nodes share this host, and another was first. */
    return c->over;
}

static void call_again(void *ctx);
static void out_of_time(void *ctx);

static void failed(void *ctx, const struct error *why, bool refused)
{
    struct join_client *c = ctx;

    if (!refused && strcmp(c->last.cause, why->cause) != 0)
        trace("not yet in: %s", why->cause);
    c->last = *why;
    disconnect(c);
    if (refused) {
        *c->err = c->last;
        fail_at(c->err, "cannot join %s:%u: ", c->join->host, c->join->port);
        finish(c, JOIN_FAILED);
        return;
    }
    if (c->join->patience_ms && !timer_running(&c->deadline)) /* a spare had no deadline */
        timer_start(&c->deadline, c->loop, c->join->patience_ms, out_of_time, c);
    timer_start(&c->pause, c->loop, c->pause_ms, call_again, c);
    c->pause_ms = MIN(2 * c->pause_ms, LONGEST_PAUSE_MS);
}

static void check_silence(void *ctx)
{
    struct join_client *c = ctx;
    struct error why;

    timer_start(&c->pause, c->loop, SILENCE_MS / 4, check_silence, c);
    if (!net_is_silent(link_fd(c->link), SILENCE_MS))
        return;
    fail(&why, "node 0 has gone silent");
    failed(c, &why, false);
}

static void parent_answered(void *ctx, struct link *link)
{
    struct join_client *c = ctx;

    attach_call_free(c->parent_call);
    c->parent_call = NULL;
    if (!link)
        return;
    disconnect(c);
    timer_stop(&c->pause);
    c->link = link;
    finish(c, JOIN_WELCOMED);
}

static void call_parent(struct join_client *c, struct span invitation)
{
    struct reader r = reader_of(invitation);

    if (c->parent.port)
        return;
    reader_u8(&r);

    uint32_t host = reader_u32(&r);
    attach_contact_decode(&c->parent, &r);
    if (reader_done(&r))
        c->parent_call =
            attach_call_new(c->loop, (struct attach_request){&c->parent, host, .no_deadline = true},
                            parent_answered, c);
}

static void take_admission(void *ctx, struct span frame)
{
    struct join_client *c = ctx;
    struct error why;
    enum admission admission = admission_decode(frame, &why);

    if (admission == ADMISSION_WELCOME) {
        link_detach(c->link);
        attach_call_free(c->parent_call);
        c->parent_call = NULL;
        finish(c, JOIN_WELCOMED);
    } else if (admission == ADMISSION_INVITED) {
        call_parent(c, frame);
    } else if (admission == ADMISSION_WAIT) {
        fail(&c->last, "node 0 is still waiting for other hosts, or its job is full");
    } else if (admission == ADMISSION_SPARE) {
        c->was_spare = true;
        if (!c->join->for_pool) /* an open pool takes the host at once */
            notice("the job has started; this host waits as a spare");
        timer_stop(&c->deadline);
    } else if (admission == ADMISSION_OVER) {
        *c->err = why;
        disconnect(c);
        finish(c, JOIN_FAILED);
    } else {
        failed(c, &why, admission == ADMISSION_REFUSED);
    }
}

static void answered(void *ctx, struct link *link, struct span frame)
{
    static const struct link_ops ops = {take_admission, failed};
    struct join_client *c = ctx;

    disconnect(c);
    c->link = link;
    net_keep_alive(link_fd(link), SILENCE_MS);
    link_attach(link, c->loop, &ops, c);
    check_silence(c);
    take_admission(c, frame);
}

static bool resolved(void *ctx, const struct addresses *addresses)
{
    struct join_client *c = ctx;

    for (size_t i = 0; c->may_lead && i < addresses->count; i++) {
        if (net_is_own(&addresses->v[i]) && try_to_listen(c)) {
            disconnect(c);
            return false;
        }
    }
    return true;
}

static struct codec *codec(void *ctx)
{
    const struct join_client *c = ctx;
    struct noise_hello hello = {.mode = MODE_JOIN};
    uint32_t job = htobe32(fnv1a(span_of(c->join->job_id)));

    memcpy(hello.job, &job, sizeof job);
    return noise_call(&hello, &c->join->key);
}

static void call_again(void *ctx)
{
    static const struct call_ops ops = {{codec, answered, failed}, resolved};
    struct join_client *c = ctx;
    const struct join *join = c->join;
    struct buf greeting = {0};

    greeting_encode((struct greeting){.job_id = span_of(join->job_id),
                                      .name = span_of(join->name),
                                      .nodes = join->nodes,
                                      .node_rank = join->node_rank,
                                      .slots = join->slots,
                                      .attempts = join->attempts,
                                      .was_spare = c->was_spare},
                    &greeting);
    c->call = call_new(c->loop, join->host, join->port, buf_span(&greeting), CALL_MS, &ops, c);
    buf_fini(&greeting);
}

static void out_of_time(void *ctx)
{
    struct join_client *c = ctx;

    fail(c->err, "cannot join %s:%u within %g s: %s", c->join->host, c->join->port,
         c->join->patience_ms / 1000.0, c->last.cause);
    hint(c->err, "--launch-timeout changes the limit");
    finish(c, JOIN_FAILED);
}

static void signalled(void *ctx, int number)
{
    struct join_client *c = ctx;

    if (!signal_asks_to_end(number))
        return;
    fail(c->err, "interrupted by %s while joining", signal_name(number));
    c->err->status = (uint8_t)(STATUS_SIGNAL + number);
    finish(c, JOIN_FAILED);
}

enum join_result join_job(struct loop *loop, const struct join *join, bool may_lead, int *listener,
                          struct link **link, struct error *err)
{
    struct join_client c = {loop, join, may_lead && join->node_rank == NO_RANK, .err = err};

    c.pause_ms = FIRST_PAUSE_MS;
    fail(&c.last, "no answer yet");
    if (join->node_rank == 0 || (c.may_lead && strcmp(join->host, join->name) == 0))
        try_to_listen(&c);
    if (!c.over)
        call_again(&c);
    if (join->patience_ms)
        timer_start(&c.deadline, loop, join->patience_ms, out_of_time, &c);
    loop_on_signal(loop, signalled, &c);
    while (!c.over)
        loop_turn(loop);

    loop_on_signal(loop, NULL, NULL);
    timer_stop(&c.pause);
    timer_stop(&c.deadline);
    *listener = c.listener;
    if (c.result == JOIN_WELCOMED) {
        *link = c.link;
        c.link = NULL;
    }
    disconnect(&c);
    return c.result;
}
