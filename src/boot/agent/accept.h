/* Where the daemons that agents start call back: a parent's port, its keys, and its tickets.
 * A ticket is good for one host, on one attempt to start it. */
#pragma once

#include "boot/agent/contact.h"
#include "link/authenticator.h"
#include "placement/config.h"
#include "placement/host_info.h"

struct ticket {
    struct attempt *attempt; /* these two are the issuer's */
    struct login_host *host;
    uint64_t number;
    struct key key;
    bool has_key, confirming;
    struct key *claims; /* the public keys that callers have claimed, the latest last */
    size_t nclaims;
};

struct acceptor_ops {
    bool (*is_valid)(const struct ticket *ticket);
    /* After these two, the call is held until the key or the confirmation is heard. */
    void (*called_before_key)(const struct ticket *ticket);
    void (*confirm)(struct ticket *ticket, const struct key *claimed);
    void (*admit)(const struct ticket *ticket, struct link *link);
    void (*starved)(void *ctx, int errnum);
};

struct acceptor {
    const struct tree_config *config;
    struct contact contact; /* whose ticket is the last issued */
    struct key_pair pair;
    struct key shared;
    bool has_shared;
    struct authenticator *auth; /* NULL until it is open */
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
/* Does nothing the second time. EXPECTED hosts may call at once. */
bool acceptor_open(struct acceptor *a, struct loop *loop, size_t expected, struct error *why);
/* Lets the host NAME call with the contact as it now stands. */
void acceptor_issue(struct acceptor *a, const char *name, struct attempt *attempt,
                    struct login_host *host);
/* Takes the rest of a "key" line. False unless it is news of one of ATTEMPT's tickets. */
bool acceptor_hear_key(struct acceptor *a, const struct attempt *attempt, struct span line);
void acceptor_hear_confirmation(struct acceptor *a, struct ticket *ticket, bool confirmed);
