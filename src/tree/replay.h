/* Makes delivery from each host to the launcher survive the loss of a daemon between them.
 *
 * A host numbers its messages on each lane, and keeps them until the launcher has acknowledged
 * them. When the host's path to the launcher has been replaced, the launcher asks the host to
 * replay the kept messages. The launcher ignores the host's messages until the replay begins, and
 * then drops any duplicates. */
#pragma once

#include "tree/neighbours.h"

/* A host's side. A zeroed outbox has sent nothing. */
struct outbox {
    struct outbox_lane {
        struct buf kept; /* the unacknowledged messages, encoded as on a lane */
        uint32_t sent, acknowledged;
    } lanes[UPWARD_LANES];
};

void outbox_fini(struct outbox *o);
void outbox_keep(struct outbox *o, struct message *m); /* numbers M, and keeps a copy */
void outbox_take_ack(struct outbox *o, const struct msg_ack *ack, uint32_t self,
                     struct neighbours *to);

/* The launcher's side, for one host. A zeroed inbox has received nothing. */
struct inbox {
    uint32_t taken[UPWARD_LANES];
    uint32_t unacknowledged; /* roughly, the bytes received since the last acknowledgement */
    bool awaits_replay;
};

/* Returns whether M is the next message on its lane, and counts it if so. If this sets *ACK_IS_DUE,
 * the caller should send the host the result of inbox_ack(). */
bool inbox_take(struct inbox *in, const struct message *m, bool *ack_is_due);
struct message inbox_ack(struct inbox *in, uint32_t host, bool ask_for_replay);
