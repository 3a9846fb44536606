/* A stream of frames between two processes, over a socket or a pair of pipes. */
#pragma once

#include "base/address.h"
#include "base/loop.h"
#include "link/codec.h"

/* Either may free or detach the link. Nothing more is called after CLOSED. */
struct link_ops {
    void (*frame)(void *ctx, struct span frame);
    void (*closed)(void *ctx, const struct error *why, bool refused);
};

/* Takes the codec and the descriptors, which may be one and the same. */
struct link *link_new_take(int input, int output, struct codec *codec);
void link_free(struct link *link);

/* A link does nothing until it is attached. A detached one can be carried through a fork. */
void link_attach(struct link *link, struct loop *loop, const struct link_ops *ops, void *ctx);
void link_detach(struct link *link);
/* Looks at the input again soon, with these BYTES, which someone else has read, added to it. */
void link_poke(struct link *link, struct span bytes);

/* Queues one frame. Until the handshake is over, only one may be queued. */
void link_send(struct link *link, struct span head, struct span body);
void link_flush(struct link *link);
size_t link_backlog(const struct link *link);

int link_fd(const struct link *link);
bool link_is_socket(const struct link *link);
const struct codec *link_codec(const struct link *link);
