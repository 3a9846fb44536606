#include "tree/message.h"

#include <endian.h>
#include <string.h>

#include "placement/host_set.h"

/* Writes each field to OUT or, if that is NULL, reads it from IN. */
struct wire {
    struct buf *out;
    struct reader in;
};

static void u8(struct wire *w, uint8_t *field, uint8_t most)
{
    if (w->out)
        buf_u8(w->out, *field);
    else
        reader_require(&w->in, (*field = reader_u8(&w->in)) <= most);
}

static void flag(struct wire *w, bool *field)
{
    uint8_t value = *field;

    u8(w, &value, 1);
    *field = value;
}

static void u32(struct wire *w, uint32_t *field)
{
    if (w->out)
        buf_u32(w->out, *field);
    else
        *field = reader_u32(&w->in);
}

static void u64(struct wire *w, uint64_t *field)
{
    if (w->out)
        buf_u64(w->out, *field);
    else
        *field = reader_u64(&w->in);
}

static void bytes(struct wire *w, struct span *field)
{
    if (w->out)
        buf_bytes(w->out, *field);
    else
        *field = reader_bytes(&w->in);
}

static void error_text(struct wire *w, struct error_text *e)
{
    u8(w, &e->status, UINT8_MAX);
    bytes(w, &e->cause);
    bytes(w, &e->hint);
}

static void code_nothing(struct wire *w, struct message *m)
{
}

static void code_payload(struct wire *w, struct message *m)
{
    bytes(w, &m->payload);
}

/* Fills in the u32 at START with the number of bytes that follow it. */
static void set_length(struct buf *out, size_t start)
{
    uint32_t length = htobe32((uint32_t)(out->len - start - sizeof length));

    memcpy(out->ptr + start, &length, sizeof length);
}

static void code_world(struct wire *w, struct message *m)
{
    if (!m->announced.plan) {
        bytes(w, &m->announced.encoded);
        return;
    }

    size_t start = w->out->len;
    buf_u32(w->out, 0);
    world_encode(m->announced.plan, m->announced.first, m->announced.end, w->out);
    set_length(w->out, start);
}

static void code_error(struct wire *w, struct message *m)
{
    error_text(w, &m->error);
    reader_require(&w->in, m->error.status != 0);
}

static void code_exit(struct wire *w, struct message *m)
{
    u32(w, &m->exit.rank);
    u32(w, &m->exit.wait_status);
    u8(w, &m->exit.flags, UINT8_MAX);
    u64(w, &m->exit.cpu_us);
    u64(w, &m->exit.peak_bytes);
    bytes(w, &m->exit.details);
}

static void code_rank(struct wire *w, struct message *m)
{
    u32(w, &m->rank);
}

static void code_job_signal(struct wire *w, struct message *m)
{
    u8(w, &m->job_signal.number, MAX_SIGNAL);
    u32(w, &m->job_signal.serial);
}

static void code_signal(struct wire *w, struct message *m)
{
    u8(w, &m->signal, MAX_SIGNAL);
}

static void code_release(struct wire *w, struct message *m)
{
    bytes(w, &m->release.name);
    u32(w, &m->release.serial);
    bytes(w, &m->release.data);
}

static void code_bye(struct wire *w, struct message *m)
{
    flag(w, &m->bye.again);
    error_text(w, &m->bye.verdict);
}

static void code_fence(struct wire *w, struct message *m)
{
    bytes(w, &m->fence.name);
    flag(w, &m->fence.at_launcher);
    bytes(w, &m->fence.data);
}

static void code_shutdown(struct wire *w, struct message *m)
{
    flag(w, &m->shutdown.at_once);
    u32(w, &m->shutdown.host_ms);
}

static void code_end(struct wire *w, struct message *m)
{
    flag(w, &m->end.at_once);
    u8(w, &m->end.signal, MAX_SIGNAL - 1);
}

static void code_input(struct wire *w, struct message *m)
{
    u64(w, &m->input.offset);
    bytes(w, &m->input.bytes);
}

static void code_pause(struct wire *w, struct message *m)
{
    flag(w, &m->pause.paused);
}

static void code_death(struct wire *w, struct message *m)
{
    u32(w, &m->death.serial);
    u32(w, &m->death.rank);
    u32(w, &m->death.count);
}

static void code_progress(struct wire *w, struct message *m)
{
    u8(w, &m->progress.news, PROGRESS_STALLED);
    u32(w, &m->progress.rank);
    u64(w, &m->progress.quiet_ms);
}

static void code_query(struct wire *w, struct message *m)
{
    u32(w, &m->query.serial);
    flag(w, &m->query.stacks);
    u32(w, &m->query.profile_ms);
}

static void code_hand_back(struct wire *w, struct message *m)
{
    u32(w, &m->hand_back.spent_ms);
}

static void code_lost(struct wire *w, struct message *m)
{
    u8(w, &m->lost.loss, LOSS_CUT_OFF);
    error_text(w, &m->lost.why);
    u32(w, &m->lost.first);
    reader_require(&w->in, m->lost.why.status != 0);
}

static void code_note(struct wire *w, struct message *m)
{
    flag(w, &m->note.is_notice);
    bytes(w, &m->note.text);
}

static void code_abort(struct wire *w, struct message *m)
{
    u32(w, &m->abort.rank);
    u32(w, &m->abort.code);
    bytes(w, &m->abort.text);
}

static void code_request(struct wire *w, struct message *m)
{
    u32(w, &m->request.rank);
    u32(w, &m->request.ticket);
    u8(w, &m->request.kind, REQUEST_SPAWN);
    bytes(w, &m->request.body);
}

static void code_output(struct wire *w, struct message *m)
{
    u32(w, &m->output.rank);
    flag(w, &m->output.mid_line);
    bytes(w, &m->output.bytes);
}

static void code_status(struct wire *w, struct message *m)
{
    u32(w, &m->status.serial);
    flag(w, &m->status.is_promise);
    bytes(w, &m->status.stacks);
    bytes(w, &m->status.ranks);
}

static void code_ack(struct wire *w, struct message *m)
{
    for (size_t lane = 0; lane < UPWARD_LANES; lane++)
        u32(w, &m->ack.taken[lane]);
    flag(w, &m->ack.replay);
}

static void code_reply(struct wire *w, struct message *m)
{
    u32(w, &m->reply.ticket);
    flag(w, &m->reply.success);
    bytes(w, &m->reply.body);
}

static void code_fetched(struct wire *w, struct message *m)
{
    u32(w, &m->fetched.rank);
    bytes(w, &m->fetched.record);
}

static void code_tunnel(struct wire *w, struct message *m)
{
    u32(w, &m->tunnel.id);
    u8(w, &m->tunnel.step, TUNNEL_CLOSE);
    u32(w, &m->tunnel.count);
    bytes(w, &m->tunnel.bytes);
}

static const struct {
    enum lane lane;
    enum route route;
    void (*code)(struct wire *w, struct message *m);
} types[MSG_COUNT] = {
    [MSG_CONFIG] = {LANE_CONTROL, ROUTE_CHILD, code_payload},
    [MSG_SHARE] = {LANE_CONTROL, ROUTE_CHILD, code_payload},
    [MSG_PING] = {LANE_CONTROL, ROUTE_CHILD, code_nothing},
    [MSG_RELEASE] = {LANE_DATA, ROUTE_CHILD, code_release},
    [MSG_BYE] = {LANE_CONTROL, ROUTE_CHILD, code_bye},

    [MSG_FENCE] = {LANE_DATA, ROUTE_PARENT, code_fence},
    [MSG_PONG] = {LANE_CONTROL, ROUTE_PARENT, code_nothing},
    [MSG_DONE] = {LANE_CONTROL, ROUTE_PARENT, code_nothing},

    [MSG_SHUTDOWN] = {LANE_CONTROL, ROUTE_HOSTS, code_shutdown},
    [MSG_SUSPEND] = {LANE_CONTROL, ROUTE_HOSTS, code_signal},
    [MSG_IMPATIENT] = {LANE_CONTROL, ROUTE_HOSTS, code_nothing},
    [MSG_JOB] = {LANE_CONTROL, ROUTE_HOSTS, code_payload},
    [MSG_WORLD] = {LANE_CONTROL, ROUTE_HOSTS, code_world},
    [MSG_SIGNAL] = {LANE_CONTROL, ROUTE_HOSTS, code_job_signal},
    [MSG_ROLL_CALL] = {LANE_CONTROL, ROUTE_HOSTS, code_nothing},
    [MSG_END] = {LANE_CONTROL, ROUTE_HOSTS, code_end},
    [MSG_FORGET] = {LANE_CONTROL, ROUTE_HOSTS, code_nothing},
    [MSG_STDIN] = {LANE_DATA, ROUTE_HOSTS, code_input},
    [MSG_SHIP] = {LANE_SHIP, ROUTE_HOSTS, code_payload},
    [MSG_NO_FETCH] = {LANE_CONTROL, ROUTE_HOSTS, code_nothing},
    [MSG_PAUSE] = {LANE_CONTROL, ROUTE_HOSTS, code_pause},
    [MSG_LEND] = {LANE_CONTROL, ROUTE_HOSTS, code_nothing},
    [MSG_RECLAIM] = {LANE_CONTROL, ROUTE_HOSTS, code_nothing},
    [MSG_NOTIFY] = {LANE_DATA, ROUTE_HOSTS, code_payload},
    [MSG_DEATH] = {LANE_DATA, ROUTE_HOSTS, code_death},
    [MSG_QUERY] = {LANE_CONTROL, ROUTE_HOSTS, code_query},
    [MSG_EXAMINE] = {LANE_DATA, ROUTE_HOSTS, code_payload},

    [MSG_HOST_UP] = {LANE_CONTROL, ROUTE_LAUNCHER, code_payload},
    [MSG_INVITE] = {LANE_CONTROL, ROUTE_LAUNCHER, code_payload},
    [MSG_HAND_BACK] = {LANE_CONTROL, ROUTE_LAUNCHER, code_hand_back},
    [MSG_LOST] = {LANE_CONTROL, ROUTE_LAUNCHER, code_lost},
    [MSG_LEAVING] = {LANE_CONTROL, ROUTE_LAUNCHER, code_error},
    [MSG_REPLAY] = {LANE_CONTROL, ROUTE_LAUNCHER, code_nothing},
    [MSG_REATTACHED] = {LANE_CONTROL, ROUTE_LAUNCHER, code_nothing},
    [MSG_STEP_SIGNAL] = {LANE_CONTROL, ROUTE_LAUNCHER, code_signal},
    [MSG_SIGNALLED] = {LANE_CONTROL, ROUTE_LAUNCHER, code_signal},
    [MSG_PROGRESS] = {LANE_CONTROL, ROUTE_LAUNCHER, code_progress},
    [MSG_NOTE] = {LANE_CONTROL, ROUTE_LAUNCHER, code_note},
    [MSG_FAIL] = {LANE_CONTROL, ROUTE_LAUNCHER, code_error},
    [MSG_SHORTAGE] = {LANE_CONTROL, ROUTE_LAUNCHER, code_nothing},
    [MSG_SHIPPED] = {LANE_DATA, ROUTE_LAUNCHER, code_payload},
    [MSG_STARTED] = {LANE_CONTROL, ROUTE_LAUNCHER, code_payload},
    [MSG_EXIT] = {LANE_CONTROL, ROUTE_LAUNCHER, code_exit},
    [MSG_ABORT] = {LANE_CONTROL, ROUTE_LAUNCHER, code_abort},
    [MSG_ROLL_ANSWER] = {LANE_CONTROL, ROUTE_LAUNCHER, code_nothing},
    [MSG_DESERTED] = {LANE_CONTROL, ROUTE_LAUNCHER, code_rank},
    [MSG_REQUEST] = {LANE_DATA, ROUTE_LAUNCHER, code_request},
    [MSG_EVENT] = {LANE_DATA, ROUTE_LAUNCHER, code_payload},
    [MSG_STDIN_TAKEN] = {LANE_CONTROL, ROUTE_LAUNCHER, code_input},
    [MSG_STDOUT] = {LANE_STDOUT, ROUTE_LAUNCHER, code_output},
    [MSG_STDERR] = {LANE_STDERR, ROUTE_LAUNCHER, code_output},
    [MSG_STDOUT_END] = {LANE_STDOUT, ROUTE_LAUNCHER, code_nothing},
    [MSG_STDERR_END] = {LANE_STDERR, ROUTE_LAUNCHER, code_nothing},
    [MSG_STATUS] = {LANE_DATA, ROUTE_LAUNCHER, code_status},
    [MSG_FINDINGS] = {LANE_DATA, ROUTE_LAUNCHER, code_payload},
    [MSG_PROBED] = {LANE_DATA, ROUTE_LAUNCHER, code_payload},

    [MSG_TUNNEL_UP] = {LANE_DATA, ROUTE_LAUNCHER, code_tunnel},
    [MSG_ACK] = {LANE_CONTROL, ROUTE_HOST, code_ack},
    [MSG_REPLY] = {LANE_DATA, ROUTE_HOST, code_reply},
    [MSG_FETCHED] = {LANE_DATA, ROUTE_HOST, code_fetched},
    [MSG_PROBE] = {LANE_DATA, ROUTE_HOST, code_payload},

    [MSG_TUNNEL_DOWN] = {LANE_DATA, ROUTE_HOST, code_tunnel},
    [MSG_FETCH] = {LANE_DATA, ROUTE_RANK, code_rank},
};

static void code(struct wire *w, struct message *m)
{
    uint8_t type = (uint8_t)m->type;

    u8(w, &type, MSG_COUNT - 1);
    if (w->in.failed)
        return;
    m->type = type;
    u32(w, &m->world);
    u32(w, &m->host);
    bytes(w, &m->hosts);
    flag(w, &m->numbered);
    if (m->numbered)
        u32(w, &m->serial);
    types[type].code(w, m);
}

void message_encode(const struct message *m, struct buf *out)
{
    struct message copy = *m;
    size_t start = out->len;

    buf_u32(out, 0);
    code(&(struct wire){.out = out}, &copy);
    set_length(out, start);
}

bool message_decode(struct message *m, struct span bytes)
{
    struct wire w = {.in = reader_of(bytes)};

    memset(m, 0, sizeof *m);
    code(&w, m);
    return reader_done(&w.in) && host_set_is_valid(m->hosts);
}

void message_send(struct sender to, const struct message *m)
{
    to.send(to.ctx, m);
}

struct message message_of_world(struct world *w)
{
    return (struct message){MSG_WORLD, w->id, .announced = {.plan = w, .end = MAX_HOSTS}};
}

struct world *message_world(const struct message *m)
{
    struct world *w = m->announced.plan
                          ? world_share(m->announced.plan)
                          : world_decode(&(struct reader){.rest = m->announced.encoded});

    if (w && w->id == m->world)
        return w;
    world_free(w);
    return NULL;
}

enum lane message_lane(enum message_type type)
{
    return types[type].lane;
}

enum route message_route(enum message_type type)
{
    return types[type].route;
}

struct error_text error_text_of(const struct error *e)
{
    return (struct error_text){e->status, span_of(e->cause), span_of(e->hint)};
}

struct error error_from_text(struct error_text text)
{
    struct error e;

    fail(&e, "%.*s", SPAN_ARG(text.cause));
    hint(&e, "%.*s", SPAN_ARG(text.hint));
    e.status = text.status;
    return e;
}

void rank_pid_encode(struct rank_pid started, struct buf *out)
{
    buf_u32(out, started.rank);
    buf_u32(out, started.pid);
}

struct rank_pid rank_pid_decode(struct reader *r)
{
    struct rank_pid started;

    started.rank = reader_u32(r);
    started.pid = reader_u32(r);
    return started;
}
