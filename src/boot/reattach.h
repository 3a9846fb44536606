/* Re-attachment: a daemon whose parent is lost calls the launcher, and goes on as its child. The
 * key is made for one tree, and reaches its daemons over their links. */
#pragma once

#include "boot/greeting.h"
#include "job/config.h"
#include "job/host_info.h"

enum { REATTACH_CALL_MS = 3000 }; /* for the launcher to answer at all */

struct reattach_server_ops {
    /* WELCOME, REFUSED, or LATER if the launcher has yet to hear of the loss. HOST is unchecked. */
    enum verdict (*judge)(void *ctx, uint32_t host);
    /* That host answers for the COUNT from itself on. LINK is detached, and now the callee's. */
    void (*arrived)(void *ctx, uint32_t host, uint32_t count, struct link *link);
};

/* Fills in CONFIG's contact. NULL if there is no port or no address to offer. */
struct reattach_server *reattach_server_new(struct loop *loop, struct tree_config *config,
                                            const struct interfaces *interfaces, size_t hosts,
                                            const struct reattach_server_ops *ops, void *ctx);
void reattach_server_free(struct reattach_server *s);

/* DONE runs once, later, with a detached link or with NULL. It must free the call. */
struct reattach_call *reattach_call_new(struct loop *loop, const struct tree_config *config,
                                        uint32_t host, uint32_t count,
                                        void (*done)(void *ctx, struct link *link), void *ctx);
void reattach_call_free(struct reattach_call *c);
