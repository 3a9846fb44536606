#include "pool/submitters.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/version.h"
#include "link/key.h"
#include "placement/host_set.h"
#include "pool/channel.h"
#include "status/server.h"

struct submitter {
    struct list_link link;
    struct submitters *all;
    struct channel channel;
    struct demand demand;
    char *label; /* NULL until it has submitted */
    struct lease *lease;
    bool wants_pause, paused;
    bool was_granted;
    uint64_t stopped_ms; /* the pool's total, at the first grant or the last FRAME_PONG */
};

static void submitter_free(void *ctx)
{
    struct submitter *s = ctx;

    if (s->lease)
        lease_close(s->lease);
    list_remove(&s->all->all, &s->link);
    channel_close(&s->channel);
    demand_fini(&s->demand);
    free(s->label);
    free(s);
}

static void send_cause(struct submitter *s, enum frame_kind kind, enum cause cause,
                       const struct error *why)
{
    struct buf body = {0};

    buf_u8(&body, cause);
    error_encode(why, &body);
    channel_send(&s->channel, kind, buf_span(&body));
    buf_fini(&body);
}

/* The loop's clock stands still while the process is stopped, and so falls behind the system's. */
static uint64_t total_stopped_ms(const struct submitter *s)
{
    return clock_us() / 1000 - loop_now(s->all->pool->fleet->loop);
}

static void answer_ping(struct submitter *s)
{
    enum { NOISE_MS = 100 }; /* that clock also lags by as long as this turn has taken */
    uint64_t total = total_stopped_ms(s);
    uint64_t stopped = total > s->stopped_ms + NOISE_MS ? total - s->stopped_ms : 0;
    struct buf body = {0};

    s->stopped_ms += stopped;
    buf_u64(&body, stopped);
    channel_send(&s->channel, FRAME_PONG, buf_span(&body));
    buf_fini(&body);
}

static void granted(void *ctx, struct span grant)
{
    struct submitter *s = ctx;

    if (!s->was_granted)
        s->stopped_ms = total_stopped_ms(s);
    s->was_granted = true;
    s->wants_pause = s->paused = false;
    channel_send(&s->channel, FRAME_GRANT, grant);
}

static void refused(void *ctx, const struct error *why)
{
    send_cause(ctx, FRAME_STOP, CAUSE_START, why);
}

static void warned(void *ctx, const struct error *why)
{
    send_cause(ctx, FRAME_LAST_ATTEMPT, CAUSE_TIMEOUT, why);
}

static bool deliver(void *ctx, const struct message *m)
{
    channel_send_message(&((struct submitter *)ctx)->channel, m);
    return true;
}

static bool take_request(struct submitter *s, struct reader r)
{
    static const struct lease_ops ops = {
        .granted = granted, .refused = refused, .deliver = deliver, .warned = warned};
    struct span build = reader_bytes(&r), command = reader_bytes(&r);
    struct error why = s->all->closed;
    struct ucred peer = {0};

    getsockopt(s->channel.watch.fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    s->label = xformat("pid %d: %.*s", peer.pid, SPAN_ARG(command));
    demand_decode(&s->demand, &r);
    if (!span_is(build, muster_build)) {
        fail(&why, "the pool's muster is build %s, and this one is build %.*s", muster_build,
             SPAN_ARG(build));
        hint(&why, "use one file for both");
    } else if (!reader_done(&r)) {
        return false;
    }
    if (!why.status)
        s->lease = lease_open(&s->all->pool->leases, &s->demand, s->label, &ops, s, &why);
    if (!s->lease)
        refused(s, &why);
    return true;
}

static bool take_frame(void *ctx, enum frame_kind kind, struct span body)
{
    struct submitter *s = ctx;
    struct message m;

    if (!s->lease)
        return kind == FRAME_SUBMIT && !s->label && take_request(s, reader_of(body));
    if (kind == FRAME_RENEW) {
        lease_renew(s->lease);
        return true;
    }
    if (kind == FRAME_PING) {
        answer_ping(s);
        return true;
    }
    if (kind == FRAME_WARNED && body.len == 1) {
        pool_note_warning(s->all->pool, (uint8_t)body.ptr[0]);
        return true;
    }
    if (kind != FRAME_MESSAGE || !message_decode(&m, body))
        return false;
    s->channel.held |= m.type == MSG_SHIP;
    if (m.type != MSG_PAUSE)
        return lease_send(s->lease, &m);
    s->wants_pause = m.pause.paused;
    return true;
}

static void accepted(void *ctx, int fd)
{
    static const struct channel_ops ops = {.frame = take_frame, .closed = submitter_free};
    struct submitters *all = ctx;

    if (!status_peer_is_us(fd)) {
        close(fd);
        return;
    }

    struct submitter *s = NEW(struct submitter);
    s->all = all;
    list_append(&all->all, &s->link);
    channel_open_take(&s->channel, all->pool->fleet->loop, fd, &ops, s);
}

bool submitters_start(struct submitters *s, struct pool *pool, struct error *err)
{
    static const struct listener_ops ops = {.accepted = accepted};

    s->pool = pool;
    s->name = random_hex(12);

    int fd = channel_listen(s->name);
    if (fd < 0)
        return fail(err, "cannot listen for the pool's jobs: %s", explain(errno));
    listener_start_take(&s->listener, pool->fleet->loop, fd, &ops, s);
    return true;
}

/* The submitter's output must wait if its reader is slow, or if the submitter has stopped reading
 * the channel. */
static void pace_output(struct submitter *s)
{
    bool pause = s->wants_pause || s->channel.out.len >= CHANNEL_CONGESTED;
    struct buf hosts = {0};

    if (pause == s->paused || !s->lease || s->lease->state < LEASE_ANNOUNCED)
        return;
    s->paused = pause;
    host_set_add(&hosts, 0, (uint32_t)s->lease->portions.count);
    lease_send(s->lease, &(struct message){.type = MSG_PAUSE,
                                           .world = s->lease->id,
                                           .hosts = buf_span(&hosts),
                                           .pause = {pause}});
    buf_fini(&hosts);
}

void submitters_advance(struct submitters *all)
{
    LIST_FOR_EACH (s, &all->all, struct submitter, link) {
        s->channel.held = s->channel.held && fleet_is_congested(all->pool->fleet, LANE_SHIP);
        channel_flush(&s->channel);
        pace_output(s);
        if (s->paused && all->pool->fleet->stage >= FLEET_ENDING)
            submitter_free(s); /* otherwise the job's daemons could never finish */
    }
}

void submitters_stop(struct submitters *all, const struct error *why)
{
    if (all->closed.status)
        return;
    all->closed = *why;
    LIST_FOR_EACH (s, &all->all, struct submitter, link)
        if (s->lease)
            send_cause(s, FRAME_STOP, CAUSE_INTERRUPT, why);
}

void submitters_disconnect(struct submitters *all)
{
    listener_stop(&all->listener);
    LIST_FOR_EACH (s, &all->all, struct submitter, link) {
        channel_flush(&s->channel);
        submitter_free(s);
    }
}
