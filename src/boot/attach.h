/* Lets a running daemon connect to a new parent that expects it. This happens in two cases: a
 * daemon whose parent was lost calls the launcher, and a host that joined with --join calls the
 * daemon that it was assigned to. Each parent makes a key for the purpose, and the caller receives
 * that key in advance, over a link that it already has. */
#pragma once

#include "boot/greeting.h"
#include "placement/config.h"
#include "placement/host_info.h"

enum { ATTACH_CALL_MS = 3000 }; /* how long the parent has to answer one call */

struct attach_server_ops {
    /* Decides whether to admit HOST: ADMISSION_WELCOME, ADMISSION_REFUSED, or ADMISSION_LATER if
     * the launcher has yet to hear that HOST's parent was lost. HOST comes straight from the
     * caller, and may be out of range. */
    enum admission (*judge)(void *ctx, uint32_t host);
    /* HOST was admitted, and is responsible for the COUNT hosts that start with itself. LINK is
     * detached, and the callback owns it from now on. */
    void (*arrived)(void *ctx, uint32_t host, uint32_t count, struct link *link);
};

/* Starts listening, and fills in CONTACT with what a caller needs. Returns NULL if no port is
 * free. */
struct attach_server *attach_server_new(struct loop *loop, const struct tree_config *config,
                                        const struct interfaces *interfaces, size_t hosts,
                                        struct attach_contact *contact,
                                        const struct attach_server_ops *ops, void *ctx);
void attach_server_free(struct attach_server *s);

struct attach_request {
    const struct attach_contact *contact; /* borrowed */
    uint32_t host, count;
    uint64_t later_ms; /* how long to go on calling a parent that says "later" */
    /* Wait for an answer without a time limit. For a daemon that will be told in another way if no
     * answer is coming. */
    bool no_deadline;
};

/* Calls the parent. DONE runs once, after this function has returned, with a detached link or with
 * NULL on failure. DONE must free the call. */
struct attach_call *attach_call_new(struct loop *loop, struct attach_request request,
                                    void (*done)(void *ctx, struct link *link), void *ctx);
void attach_call_free(struct attach_call *c);
