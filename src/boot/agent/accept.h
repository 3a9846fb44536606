/* Where summoned daemons call back: a parent's port, its keys, and the tickets that it has issued.
 * A ticket is good for one host, on one attempt to start it. */
#pragma once

#include "boot/agent/script.h"
#include "job/config.h"
#include "job/host_info.h"
#include "link/authenticator.h"

struct ticket {
    struct attempt *attempt; /* these two are the issuer's */
    struct guest *guest;
    struct key key;
    bool has_key;
};

struct reception_ops {
    bool (*is_valid)(const struct ticket *ticket);
    void (*outran_key)(const struct ticket *ticket); /* the call is held until the key is heard */
    void (*admit)(const struct ticket *ticket, struct link *link);
    void (*starved)(void *ctx, int errnum);
};

struct reception {
    const struct tree_config *config;
    struct contact contact; /* whose ticket is the last issued */
    struct key_pair pair;
    struct key shared;
    bool has_shared;
    struct authenticator *auth; /* NULL until it is open */
    struct table tickets;
    const struct reception_ops *ops;
    void *ctx;
};

void reception_init(struct reception *r, const struct tree_config *config,
                    const struct interfaces *interfaces, const struct reception_ops *ops,
                    void *ctx);
void reception_fini(struct reception *r);
/* Does nothing the second time. EXPECTED hosts may call at once. */
bool reception_open(struct reception *r, struct loop *loop, size_t expected, struct error *why);
/* Lets the host NAME call with the contact as it now stands. */
void reception_issue(struct reception *r, const char *name, struct attempt *attempt,
                     struct guest *guest);
/* Takes the rest of a "key" line. False unless it is news of one of ATTEMPT's tickets. */
bool reception_hear_key(struct reception *r, const struct attempt *attempt, struct span line);
