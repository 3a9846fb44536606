/* Tunnels: each joins a local socket of the launcher to one of a daemon, through the tree's links.
 * They carry --status, --attach, --exec and the launches inside tasks. A tunnel is paced from end
 * to end, so one whose reader has paused takes little memory and holds up no other message. */
#pragma once

#include "base/list.h"
#include "base/loop.h"
#include "base/table.h"
#include "tree/message.h"

/* The owner sets the fields down to CTX, and leaves the rest zero. */
struct tunnels {
    struct loop *loop;
    struct sender to;
    bool at_launcher;
    /* The other side has opened a tunnel. The callback owns FD, a non-blocking socket at this end
     * of that tunnel, and closes it to refuse. */
    void (*answer)(void *ctx, int fd, struct span purpose);
    void *ctx;
    bool is_unlimited; /* in number, as a pool's are: each of its tasks may need one */

    struct list open;
    struct table by_name; /* a host and an id */
    uint32_t made;
    size_t answered; /* how many of the open tunnels the other side opened */
};

/* Takes FD, a non-blocking socket, and joins it to HOST. A daemon passes its own number as HOST. */
void tunnels_open_take(struct tunnels *all, uint32_t host, int fd, struct span purpose);
/* Handles a tunnel's message. MSG_LOST and MSG_REATTACHED close the tunnels of their hosts, which
 * may have missed bytes. */
void tunnels_take(struct tunnels *all, const struct message *m);
void tunnels_close(struct tunnels *all);
