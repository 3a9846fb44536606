/* One login: the attempts to start a daemon on a host, or on all the hosts of a Slurm step, under
 * one deadline. It tries in turn an installed muster, a copy of this one, and a direct command, and
 * commits to the first link that authenticates. */
#pragma once

#include "boot/agent/accept.h"
#include "boot/agent/command.h"
#include "boot/greeting.h"

/* What the logins of one parent have in common. */
struct login_context {
    struct loop *loop;
    const struct tree_config *config;
    struct commands commands;
    struct acceptor acceptor;
    const struct arrival_ops *ops;
    void *ctx;
    callback *settled; /* a login awaits no more hosts; it gets this context */
};

enum login_host_state { HOST_QUEUED, HOST_AWAITED, HOST_ARRIVED, HOST_GONE };

struct login_host {
    uint32_t number, patience_ms;
    const char *name;
    enum login_host_state state;
    struct login *login; /* NULL while it is queued */
};

/* HOSTS are copied, but what they point to and STEP are borrowed. */
struct login *login_new(struct login_context *context, struct login_host *const *hosts,
                        size_t count, const struct slurm_step *step);
void login_start(struct login *login); /* may report failures before it returns */
void login_free(struct login *login);

void login_fail(struct login *login, const struct error *why); /* each host that is awaited */
void login_cancel(struct login *login);                        /* the same, without a report */
void login_release(struct login_host *host);                   /* its link is closed */

bool login_runs_agent(const struct login *login);
const char *login_last_words(const struct login *login);

/* For struct acceptor_ops. */
bool login_ticket_is_valid(const struct ticket *ticket);
void login_called_before_key(const struct ticket *ticket);
void login_confirm(struct ticket *ticket, const struct key *claimed);
void login_admit(const struct ticket *ticket, struct link *link);
