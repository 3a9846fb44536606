/* Carries several streams of messages, called lanes, over one link, with flow control by credit.
 *
 * A frame is either a lane's number followed by bytes of that lane, or the number with its top bit
 * set followed by a u32 of credit. A sender begins a frame only while it has some credit, so a
 * receiver can always keep reading. The control lane needs no credit, so a control message never
 * waits behind more than one window of each other lane. */
#pragma once

#include "tree/message.h"

enum {
    LANE_FRAME_MAX = 65000,       /* small enough for one frame of any codec */
    LANE_WINDOW = LANE_FRAME_MAX, /* the credit that a sender starts with */
};

/* An encoded message, shared by reference among all the queues that it is in. */
struct shared_message {
    unsigned references;
    enum lane lane;
    struct buf bytes;
};

struct lanes {
    struct outbound {
        struct segment *first, *last;
        size_t queued;
        size_t rest_of_message; /* that the last frame has begun */
        int64_t spent;          /* bytes sent, less the credit that came back */
    } out[LANE_COUNT];
    struct inbound {
        struct buf partial;
        uint32_t owed;  /* bytes received for which credit has not yet been returned */
        uint32_t extra; /* credit given beyond the first window */
    } in[LANE_COUNT];
};

struct shared_message *shared_message_new(const struct message *m);
void shared_message_drop(struct shared_message *shared);

void lanes_fini(struct lanes *l);
void lanes_send(struct lanes *l, const struct message *m);
void lanes_share(struct lanes *l, struct shared_message *shared);

typedef void frame_writer(void *ctx, struct span head, struct span body);
/* Writes as many queued bytes as the credit allows. */
void lanes_flush(struct lanes *l, frame_writer *write, void *ctx);
bool lanes_owe_credit(const struct lanes *l, enum lane lane);
/* Sends the peer credit for the bytes received, and widens the peer's window to WINDOW if that is
 * larger than the present one. */
void lanes_return_credit(struct lanes *l, enum lane lane, uint32_t window, frame_writer *write,
                         void *ctx);

/* lanes_feed() calls TAKE for each message that FRAME completes. It returns false if the frame is
 * malformed or TAKE returns false. */
typedef bool message_taker(void *ctx, const struct message *m);
bool lanes_feed(struct lanes *l, struct span frame, message_taker *take, void *ctx);
