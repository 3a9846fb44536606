/* A stream of frames between two processes, over a socket or a pair of pipes. */
#pragma once

#include "base/address.h"
#include "base/loop.h"
#include "link/codec.h"

/* Either callback may free or detach the link. No callback runs after CLOSED. */
struct link_ops {
    void (*frame)(void *ctx, struct span frame);
    void (*closed)(void *ctx, const struct error *why, bool refused);
};

/* Takes ownership of the codec and the descriptors. For a socket, INPUT and OUTPUT are equal. */
struct link *link_new_take(int input, int output, struct codec *codec);
void link_free(struct link *link);

/* A link does nothing until it is attached to a loop. A detached link can be carried through a
 * fork. */
void link_attach(struct link *link, struct loop *loop, const struct link_ops *ops, void *ctx);
void link_detach(struct link *link);
/* Appends BYTES, which other code read from the link's descriptor, to the link's input, and decodes
 * the input again on the loop's next turn. BYTES may be empty. */
void link_poke(struct link *link, struct span bytes);

/* Queues one frame. Until the handshake is over, only one may be queued. */
void link_send(struct link *link, struct span head, struct span body);
void link_flush(struct link *link);
size_t link_backlog(const struct link *link); /* bytes queued but not yet written */

int link_fd(const struct link *link);
bool link_is_socket(const struct link *link);
const struct codec *link_codec(const struct link *link);
