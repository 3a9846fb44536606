/* Delivery from each host to the launcher that survives the loss of a daemon between them.
 *
 * A host numbers its messages on each lane, and keeps them until the launcher has acknowledged
 * them. When its path has been replaced, the launcher asks it to send those again, ignores it until
 * they begin, and then drops the ones that it has had. */
#pragma once

#include "tree/neighbours.h"

/* A host's side. All zeros is one that has sent nothing. */
struct outbox {
    struct outbox_lane {
        struct buf kept; /* as on a lane */
        uint32_t sent, acknowledged;
    } lanes[UPWARD_LANES];
};

void outbox_fini(struct outbox *o);
void outbox_keep(struct outbox *o, struct message *m); /* and numbers it */
void outbox_take_ack(struct outbox *o, const struct msg_ack *ack, uint32_t self,
                     struct neighbours *to);

/* The launcher's side, for one host. All zeros has had nothing. */
struct inbox {
    uint32_t taken[UPWARD_LANES];
    uint32_t unacknowledged; /* bytes, roughly */
    bool awaits_replay;
};

/* Whether M is the next on its lane. If ACK_IS_DUE is set, the host should be sent inbox_ack. */
bool inbox_take(struct inbox *in, const struct message *m, bool *ack_is_due);
struct message inbox_ack(struct inbox *in, uint32_t host, bool ask_for_replay);
