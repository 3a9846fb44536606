/* Where the daemons that agents start call back: a parent's port, its keys, and its tickets.
 * A ticket is good for one host, on one attempt to start it. */
#pragma once

#include "boot/agent/contact.h"
#include "link/authenticator.h"
#include "placement/config.h"
#include "placement/host_info.h"

struct ticket {
    struct attempt *attempt; /* ATTEMPT and HOST belong to the login that issued the ticket */
    struct login_host *host;
    uint64_t number;
    struct key key; /* shared with the daemon; valid if HAS_KEY */
    bool has_key;
    bool confirming;    /* the agent is being run to check the latest claim (confirm.h) */
    struct key *claims; /* the public keys that callers have claimed, the latest last */
    size_t nclaims;
};

struct acceptor_ops {
    bool (*is_valid)(const struct ticket *ticket);
    /* After either of these, the daemon's call waits for acceptor_hear_key() or
     * acceptor_hear_confirmation(). */
    void (*called_before_key)(const struct ticket *ticket);
    void (*confirm)(struct ticket *ticket, const struct key *claimed);
    void (*admit)(const struct ticket *ticket, struct link *link);
    void (*starved)(void *ctx, int errnum); /* no call can be accepted, for want of descriptors */
};

struct acceptor {
    const struct tree_config *config;
    struct contact contact; /* what daemons are told; it has the latest ticket's number */
    struct key_pair pair;
    struct key shared; /* from the user's key file; valid if HAS_SHARED */
    bool has_shared;
    struct authenticator *auth; /* NULL until acceptor_open() */
    struct table tickets;
    const struct acceptor_ops *ops;
    void *ctx;
};

void acceptor_init(struct acceptor *a, const struct tree_config *config,
                   const struct interfaces *interfaces, const struct acceptor_ops *ops, void *ctx);
/* The addresses of this host at which others are asked to call it. */
void acceptor_addresses(const struct tree_config *config, const struct interfaces *all,
                        struct addresses *offered);
void acceptor_fini(struct acceptor *a);
/* Starts to listen, unless it does already. EXPECTED hosts may call at once. */
bool acceptor_open(struct acceptor *a, struct loop *loop, size_t expected, struct error *why);
/* Issues a ticket that lets the host NAME call with the present contact. */
void acceptor_issue(struct acceptor *a, const char *name, struct attempt *attempt,
                    struct login_host *host);
/* Takes a daemon's public key from the rest of a "key" line (script.h). False unless the line names
 * one of ATTEMPT's tickets that had no key yet. */
bool acceptor_hear_key(struct acceptor *a, const struct attempt *attempt, struct span line);
void acceptor_hear_confirmation(struct acceptor *a, struct ticket *ticket, bool confirmed);
