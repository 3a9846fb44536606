#include "pool/submitters.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/version.h"
#include "daemon/pool_socket.h"
#include "link/key.h"
#include "placement/host_set.h"
#include "pool/channel.h"
#include "status/server.h"

struct submitter {
    struct list_link link, due_link;
    struct list *list;
    bool is_due;
    struct submitters *all;
    struct lease *task; /* NULL unless this is a launch inside a task */
    uint32_t host;      /* where that task's launcher runs, or NO_HOST */
    bool awaits_resume;
    struct channel channel;
    struct demand demand;
    char *label; /* NULL until it has submitted */
    struct lease *lease;
    bool wants_pause, paused;
    bool was_granted;
    uint64_t stopped_ms; /* the pool's total, at the first grant or the last FRAME_PONG */
};

static void wake(struct submitter *s)
{
    if (!s->is_due)
        list_append(&s->all->due, &s->due_link);
    s->is_due = true;
}

static void send_frame(struct submitter *s, enum frame_kind kind, struct span body)
{
    channel_send(&s->channel, kind, body);
    wake(s);
}

static void submitter_free(void *ctx)
{
    struct submitter *s = ctx;

    if (s->lease)
        lease_close(s->lease);
    list_remove(s->list, &s->link);
    if (s->is_due)
        list_remove(&s->all->due, &s->due_link);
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
    send_frame(s, kind, buf_span(&body));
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
    send_frame(s, FRAME_PONG, buf_span(&body));
    buf_fini(&body);
}

static void granted(void *ctx, struct grant grant)
{
    struct submitter *s = ctx;
    struct buf body = {0};

    if (!s->was_granted)
        s->stopped_ms = total_stopped_ms(s);
    s->was_granted = true;
    s->wants_pause = s->paused = false;
    grant_encode(&grant, &body);
    send_frame(s, FRAME_GRANT, buf_span(&body));
    buf_fini(&body);
    grant_fini(&grant);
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
    wake(ctx);
    return true;
}

/* False if the task does not run, as when a stray of its has called. */
static bool enter_task(struct submitter *s, uint32_t id)
{
    struct lease *task = leases_find(&s->all->pool->leases, id);

    if (!task || task->state != LEASE_ANNOUNCED || task->releasing)
        return false;
    s->task = task;
    task->has_had_launches = true;
    list_remove(s->list, &s->link);
    list_append(s->list = &task->submitters, &s->link);
    return true;
}

static char *label_of(const struct submitter *s, struct span command)
{
    struct ucred peer = {0};

    if (s->task) {
        struct span task = span_of(s->task->label), line = span_cut(&task, ':');

        return xformat("launched by %.*s: %.*s", SPAN_ARG(line), SPAN_ARG(command));
    }
    getsockopt(s->channel.watch.fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return xformat("pid %d: %.*s", peer.pid, SPAN_ARG(command));
}

static bool take_request(struct submitter *s, struct reader r)
{
    static const struct lease_ops ops = {
        .granted = granted, .refused = refused, .deliver = deliver, .warned = warned};
    struct span build = reader_bytes(&r), command = reader_bytes(&r);
    uint32_t task = reader_u32(&r);
    struct error why = s->all->closed;

    if (s->host != NO_HOST && !enter_task(s, task))
        fail(&why, "the task that this launch belongs to has ended");
    s->label = label_of(s, command);

    struct lease_request request = {.demand = &s->demand,
                                    .label = s->label,
                                    .ops = &ops,
                                    .ctx = s,
                                    .failed_on = s->task ? s->task->waiter.claim.shunned : NO_HOST,
                                    .task = s->task,
                                    .task_host = s->host};
    demand_decode(&s->demand, &r);
    if (!span_is(build, muster_build)) {
        fail(&why, "the pool's muster is build %s, and this one is build %.*s", muster_build,
             SPAN_ARG(build));
        hint(&why, "use one file for both");
    } else if (!reader_done(&r)) {
        return false;
    }
    if (!why.status)
        s->lease = lease_open(&s->all->pool->leases, &request, &why);
    if (!s->lease)
        refused(s, &why);
    return true;
}

static bool take_outcome(struct submitter *s, struct reader r)
{
    struct failure f;

    if (!reader_u8(&r)) {
        pool_note_success(s->all->pool, s->lease);
        return reader_done(&r);
    }
    f.host = reader_u32(&r);
    f.ran_nothing = reader_u8(&r);
    f.lasted_ms = reader_u32(&r);
    f.cause = reader_text(&r);
    if (reader_done(&r))
        pool_note_failure(s->all->pool, s->lease, &f);
    free((char *)f.cause);
    return reader_done(&r);
}

static bool take_done(struct submitter *s)
{
    if (s->lease)
        lease_close(s->lease);
    s->lease = NULL;
    s->awaits_resume = true;
    s->task->ops->launches_changed(s->task->ctx);
    return true;
}

static bool take_frame(void *ctx, enum frame_kind kind, struct span body)
{
    struct submitter *s = ctx;
    struct message m;

    wake(s);
    if (kind == FRAME_DONE)
        return s->task && take_done(s);
    if (!s->lease)
        return kind == FRAME_SUBMIT && !s->label && take_request(s, reader_of(body));
    if (kind == FRAME_RENEW) {
        lease_renew(s->lease);
        return true;
    }
    if (kind == FRAME_OUTCOME)
        return take_outcome(s, reader_of(body));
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

static void add_caller_take(struct submitters *all, int fd, uint32_t host)
{
    static const struct channel_ops ops = {.frame = take_frame, .closed = submitter_free};
    struct submitter *s = NEW(struct submitter);

    s->all = all;
    s->host = host;
    list_append(s->list = &all->callers, &s->link);
    channel_open_take(&s->channel, all->pool->fleet->loop, fd, &ops, s);
}

static void accepted(void *ctx, int fd)
{
    if (status_peer_is_us(fd))
        add_caller_take(ctx, fd, NO_HOST);
    else
        close(fd);
}

bool submitters_listen(struct submitters *s, struct error *err)
{
    static const struct listener_ops ops = {.accepted = accepted};

    s->name = random_hex(12);

    int fd = pool_socket_listen(s->name);
    if (fd < 0)
        return fail(err, "cannot listen for the pool's jobs: %s", explain(errno));
    listener_start_take(&s->listener, s->pool->fleet->loop, fd, &ops, s);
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
    LIST_FOR_EACH (s, &all->due, struct submitter, due_link) {
        s->channel.held = s->channel.held && fleet_is_congested(all->pool->fleet, LANE_SHIP);
        channel_flush(&s->channel);
        pace_output(s);
        s->is_due = s->channel.held || s->paused || s->wants_pause;
        if (!s->is_due)
            list_remove(&all->due, &s->due_link);
        if (s->paused && all->pool->fleet->stage >= FLEET_ENDING)
            submitter_free(s); /* otherwise the job's daemons could never finish */
    }
}

void submitters_stop(struct submitters *all, const struct error *why)
{
    if (all->closed.status)
        return;
    all->closed = *why;
    LIST_FOR_EACH (s, &all->callers, struct submitter, link)
        if (s->lease)
            send_cause(s, FRAME_STOP, CAUSE_INTERRUPT, why);
}

void submitters_disconnect(struct submitters *all)
{
    listener_stop(&all->listener);
    LIST_FOR_EACH (s, &all->callers, struct submitter, link) {
        channel_flush(&s->channel);
        submitter_free(s);
    }
}

void submitters_take_launch(struct submitters *all, int fd, struct span purpose)
{
    struct reader r = reader_of(purpose);
    uint32_t host = reader_u32(&r);

    if (reader_done(&r) && host < all->pool->leases.slots.count)
        add_caller_take(all, fd, host);
    else
        close(fd);
}

void submitters_resume(const struct lease *task)
{
    LIST_FOR_EACH (s, &task->submitters, struct submitter, link) {
        if (s->awaits_resume)
            send_frame(s, FRAME_RESUME, NO_BYTES);
        s->awaits_resume = false;
    }
}

void submitters_drop(const struct lease *task)
{
    LIST_FOR_EACH (s, &task->submitters, struct submitter, link)
        submitter_free(s);
}
