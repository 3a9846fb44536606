#include "tree/replay.h"

#include <string.h>

enum { ACK_BYTES = 64 * 1024, USUAL_MESSAGE = 256 };

void outbox_fini(struct outbox *o)
{
    for (size_t lane = 0; lane < UPWARD_LANES; lane++)
        buf_fini(&o->lanes[lane].kept);
}

void outbox_keep(struct outbox *o, struct message *m)
{
    struct outbox_lane *lane = &o->lanes[message_lane(m->type)];

    m->serial = ++lane->sent;
    m->numbered = true;
    message_encode(m, &lane->kept);
}

static void drop_up_to(struct outbox_lane *lane, uint32_t serial)
{
    struct reader r = reader_of(buf_span(&lane->kept));

    for (; (int32_t)(serial - lane->acknowledged) > 0 && reader_more(&r); lane->acknowledged++)
        reader_bytes(&r);
    buf_consume(&lane->kept, lane->kept.len - r.rest.len);
}

void outbox_take_ack(struct outbox *o, const struct msg_ack *ack, uint32_t self,
                     struct neighbours *to)
{
    struct message m;

    if (ack->replay)
        neighbours_send(to, to->parent, &(struct message){MSG_REPLAY, .host = self});
    for (size_t i = 0; i < UPWARD_LANES; i++) {
        drop_up_to(&o->lanes[i], ack->taken[i]);
        for (struct reader r = reader_of(buf_span(&o->lanes[i].kept));
             ack->replay && reader_more(&r);)
            if (message_decode(&m, reader_bytes(&r)))
                neighbours_send(to, to->parent, &m);
    }
}

bool inbox_take(struct inbox *in, const struct message *m, bool *ack_is_due)
{
    uint32_t *taken = &in->taken[message_lane(m->type)];
    bool is_output = m->type == MSG_STDOUT || m->type == MSG_STDERR;

    if (m->type == MSG_REPLAY)
        in->awaits_replay = false;
    if (m->type == MSG_REPLAY || in->awaits_replay || m->serial != *taken + 1)
        return false;
    ++*taken;
    in->unacknowledged += USUAL_MESSAGE + (is_output ? (uint32_t)m->output.bytes.len : 0);
    *ack_is_due = in->unacknowledged >= ACK_BYTES;
    return true;
}

struct message inbox_ack(struct inbox *in, uint32_t host, bool ask_for_replay)
{
    struct message m = {MSG_ACK, .host = host, .ack.replay = ask_for_replay};

    memcpy(m.ack.taken, in->taken, sizeof in->taken);
    in->unacknowledged = 0;
    /* Wait for the replay only from a host that has been heard from. Any other host may have no
     * daemon yet to receive this request. */
    in->awaits_replay |= ask_for_replay && in->taken[LANE_CONTROL];
    return m;
}
