/* A host calls a parent that expects it: the launcher, once its own parent is lost, or the daemon
 * that a joining host is sent on to. The key is made for that one parent, and reaches the caller
 * over a link that it already has. */
#pragma once

#include "boot/greeting.h"
#include "placement/config.h"
#include "placement/host_info.h"

enum { ATTACH_CALL_MS = 3000 }; /* for the parent to answer at all */

struct attach_server_ops {
    /* WELCOME, REFUSED, or LATER if the launcher has yet to hear of the loss. HOST is unchecked. */
    enum verdict (*judge)(void *ctx, uint32_t host);
    /* That host answers for the COUNT from itself on. LINK is detached, and now the callee's. */
    void (*arrived)(void *ctx, uint32_t host, uint32_t count, struct link *link);
};

/* Fills in CONTACT. NULL if no port is free. */
struct attach_server *attach_server_new(struct loop *loop, const struct tree_config *config,
                                        const struct interfaces *interfaces, size_t hosts,
                                        struct attach_contact *contact,
                                        const struct attach_server_ops *ops, void *ctx);
void attach_server_free(struct attach_server *s);

struct attach_request {
    const struct attach_contact *contact; /* borrowed */
    uint32_t host, count;
    uint64_t later_ms; /* how long to go on calling a parent that says "later" */
    bool no_deadline;  /* for an answer: the caller will hear by another way that none comes */
};

/* DONE runs once, later, with a detached link or with NULL. It must free the call. */
struct attach_call *attach_call_new(struct loop *loop, struct attach_request request,
                                    void (*done)(void *ctx, struct link *link), void *ctx);
void attach_call_free(struct attach_call *c);
