/* From the options to a job: its hosts, its agent and its setup. */
#pragma once

#include "boot/lobby.h"
#include "job/facts.h"
#include "job/hostfile.h"
#include "launcher/options.h"

struct plan {
    struct options *options;
    struct setup setup;
    struct hosts hosts;
    char *hosts_source; /* in words */
    bool flat;          /* only the launcher logs in */
    struct rankfile rankfile;
};

bool plan_init(struct plan *plan, struct options *o, const struct strv *env, struct error *err);
/* Gives the setup the names that are new for each attempt. */
void plan_name_attempt(struct plan *plan, uint32_t restart);
/* Makes the hosts this one and then those that joined. */
void plan_seat_joiners(struct plan *plan, const struct lobby_guest *guests, size_t count);
/* Whether a name, as the user wrote it, means the launcher's host. Nothing is resolved. */
bool plan_is_local(const struct plan *plan, const char *name);
const char *plan_own_name(void);

/* The steps of plan_init that have files of their own. */
bool plan_choose_agent(struct plan *plan, const struct strv *env, struct error *err);
bool plan_choose_hosts(struct plan *plan, const struct strv *env, struct error *err);
