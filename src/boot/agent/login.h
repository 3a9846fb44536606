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
    callback *settled; /* called with this struct when a login awaits no more hosts */
};

enum login_host_state { HOST_QUEUED, HOST_AWAITED, HOST_ARRIVED, HOST_GONE };

struct login_host {
    uint32_t number, patience_ms;
    const char *name;
    enum login_host_state state;
    struct login *login; /* NULL while the host is queued */
};

/* The array HOSTS is copied. The hosts themselves, and the strings in STEP, are borrowed. */
struct login *login_new(struct login_context *context, struct login_host *const *hosts,
                        size_t count, const struct slurm_step *step);
void login_start(struct login *login); /* may report failures before it returns */
void login_free(struct login *login);

/* Both give up on every host that has not arrived. Only the first reports them as failed. */
void login_fail(struct login *login, const struct error *why);
void login_cancel(struct login *login);
/* Notes that HOST's link is closed. Once that is true of all hosts, the agent is ended. */
void login_release(struct login_host *host);

bool login_runs_agent(const struct login *login);
const char *login_last_words(const struct login *login);

/* For struct acceptor_ops. */
bool login_ticket_is_valid(const struct ticket *ticket);
void login_called_before_key(const struct ticket *ticket);
void login_confirm(struct ticket *ticket, const struct key *claimed);
void login_admit(const struct ticket *ticket, struct link *link);
