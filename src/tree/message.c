#include "tree/message.h"

static const struct {
    enum lane lane;
    enum route route;
} messages[MSG_COUNT] = {
    [MSG_SETUP] = {LANE_DATA, ROUTE_CHILD},     [MSG_SHARE] = {LANE_DATA, ROUTE_CHILD},
    [MSG_WORLD] = {LANE_DATA, ROUTE_CHILD},     [MSG_RELEASE] = {LANE_DATA, ROUTE_CHILD},
    [MSG_PING] = {LANE_CONTROL, ROUTE_CHILD},   [MSG_BYE] = {LANE_CONTROL, ROUTE_CHILD},

    [MSG_FENCE] = {LANE_DATA, ROUTE_PARENT},    [MSG_PONG] = {LANE_CONTROL, ROUTE_PARENT},
    [MSG_DONE] = {LANE_CONTROL, ROUTE_PARENT},

    [MSG_SIGNAL] = {LANE_CONTROL, ROUTE_ALL},   [MSG_END] = {LANE_CONTROL, ROUTE_ALL},
    [MSG_STDIN_ALL] = {LANE_STDIN, ROUTE_ALL},  [MSG_SHIP] = {LANE_SHIP, ROUTE_ALL},
    [MSG_QUERY] = {LANE_CONTROL, ROUTE_ALL},    [MSG_EXAMINE] = {LANE_DATA, ROUTE_ALL},

    [MSG_HOST_UP] = {LANE_CONTROL, ROUTE_ROOT}, [MSG_HAND_BACK] = {LANE_CONTROL, ROUTE_ROOT},
    [MSG_STARTED] = {LANE_CONTROL, ROUTE_ROOT}, [MSG_EXIT] = {LANE_CONTROL, ROUTE_ROOT},
    [MSG_ABORT] = {LANE_CONTROL, ROUTE_ROOT},   [MSG_DESERTED] = {LANE_CONTROL, ROUTE_ROOT},
    [MSG_FAIL] = {LANE_CONTROL, ROUTE_ROOT},    [MSG_NOTE] = {LANE_CONTROL, ROUTE_ROOT},
    [MSG_STDOUT] = {LANE_STDOUT, ROUTE_ROOT},   [MSG_STDERR] = {LANE_STDERR, ROUTE_ROOT},
    [MSG_REQUEST] = {LANE_DATA, ROUTE_ROOT},    [MSG_SHIPPED] = {LANE_CONTROL, ROUTE_ROOT},
    [MSG_STATUS] = {LANE_DATA, ROUTE_ROOT},     [MSG_FINDINGS] = {LANE_DATA, ROUTE_ROOT},
    [MSG_PROBED] = {LANE_DATA, ROUTE_ROOT},

    [MSG_STDIN] = {LANE_STDIN, ROUTE_HOST},     [MSG_REPLY] = {LANE_DATA, ROUTE_HOST},
    [MSG_FETCHED] = {LANE_DATA, ROUTE_HOST},    [MSG_PROBE] = {LANE_DATA, ROUTE_HOST},
    [MSG_FETCH] = {LANE_DATA, ROUTE_RANK},
};

enum lane message_lane(enum message type)
{
    return messages[type].lane;
}

enum route message_route(enum message type)
{
    return messages[type].route;
}

void rank_exit_encode(const struct rank_exit *e, struct buf *out)
{
    buf_u32(out, e->world);
    buf_u32(out, e->rank);
    buf_u32(out, e->wait_status);
    buf_u8(out, e->flags);
    buf_u64(out, e->cpu_us);
    buf_u64(out, e->peak_bytes);
}

bool rank_exit_decode(struct rank_exit *e, struct reader *r)
{
    e->world = reader_u32(r);
    e->rank = reader_u32(r);
    e->wait_status = reader_u32(r);
    e->flags = reader_u8(r);
    e->cpu_us = reader_u64(r);
    e->peak_bytes = reader_u64(r);
    return reader_done(r);
}

void rank_status_encode(const struct rank_status *s, struct buf *out)
{
    buf_u32(out, s->world);
    buf_u32(out, s->rank);
    buf_u32(out, s->pid);
    buf_u8(out, s->phase);
    buf_u8(out, (uint8_t)s->state);
    buf_u64(out, s->cpu_us);
    buf_u64(out, s->resident_bytes);
    buf_bytes(out, s->stack);
}

void rank_status_decode(struct rank_status *s, struct reader *r)
{
    s->world = reader_u32(r);
    s->rank = reader_u32(r);
    s->pid = reader_u32(r);
    s->phase = reader_u8(r);
    s->state = (char)reader_u8(r);
    s->cpu_us = reader_u64(r);
    s->resident_bytes = reader_u64(r);
    s->stack = reader_bytes(r);
}
