/* The lanes of one link: messages go in and out, frames and credit cross the wire.
 *
 * A frame is a lane's number and some of its bytes, or that number with the top bit set and a u32
 * of credit. A sender never exceeds its credit, so a receiver can always read on, and a control
 * message never waits behind more than one window of anything else. */
#pragma once

#include "tree/message.h"

enum {
    LANE_FRAME_MAX = 65000,       /* fits every link */
    LANE_WINDOW = LANE_FRAME_MAX, /* the credit that a sender starts with */
};

/* A whole message, shared by every queue that it is in. */
struct shared_message {
    unsigned references;
    enum lane lane;
    struct buf bytes;
};

struct lanes {
    struct outbound {
        struct segment *first, *last;
        size_t queued;
        int64_t spent; /* bytes sent, less the credit that came back */
    } out[LANE_COUNT];
    struct inbound {
        struct buf partial;
        uint32_t owed;  /* bytes taken, for which no credit has gone back */
        uint32_t extra; /* credit given beyond the first window */
    } in[LANE_COUNT];
};

struct shared_message *shared_message_new(const struct message *m);
void shared_message_drop(struct shared_message *shared);

void lanes_fini(struct lanes *l);
void lanes_send(struct lanes *l, const struct message *m);
void lanes_share(struct lanes *l, struct shared_message *shared);

typedef void frame_writer(void *ctx, struct span head, struct span body);
/* Writes all that credit allows. */
void lanes_flush(struct lanes *l, frame_writer *write, void *ctx);
bool lanes_owe_credit(const struct lanes *l, enum lane lane);
/* Returns what the peer has used, and widens its window to WINDOW if that is more. */
void lanes_return_credit(struct lanes *l, enum lane lane, uint32_t window, frame_writer *write,
                         void *ctx);

/* Calls TAKE for each message that the frame completes. False if either finds a fault. */
typedef bool message_taker(void *ctx, const struct message *m);
bool lanes_feed(struct lanes *l, struct span frame, message_taker *take, void *ctx);
