/* One attempt at a job: a tree of daemons, built, used and taken down. */
#pragma once

#include "boot/join/server.h"
#include "launcher/outcome.h"
#include "launcher/output.h"
#include "launcher/stdin.h"
#include "overlay/relay.h"
#include "plan/plan.h"
#include "pmi/names.h"
#include "ship/send.h"

/* What outlasts an attempt. */
struct job {
    struct loop *loop;
    const struct options *options;
    struct plan *plan;
    struct output output;
    struct input input;
    struct manifest manifest;
    struct credentials credentials; /* for --connect */
    struct join_server *lobby;      /* for --join */
    struct interfaces interfaces;
};

enum run_stage {
    RUN_GATHER, /* hosts are joining */
    RUN_LAUNCH,
    RUN_SHIP,
    RUN_RANKS, /* or, for --doctor, the examination */
    RUN_END,
    RUN_OVER,
};

/* What a host has yet to report, in the current stage. */
enum host_state { HOST_AWAITED, HOST_READY, HOST_UNREACHED };

struct run {
    struct job *job;
    enum run_stage stage;
    uint64_t entered_us[RUN_OVER + 1]; /* 0 for a stage that was skipped */
    struct relay relay;
    struct connections *connections;
    struct list guards; /* those of this host that have yet to exit */

    struct strv names;
    struct host_info *facts;
    enum host_state *states;
    size_t awaited;

    struct roster roster;
    struct outcome outcome;
    struct names published;
    struct shipment shipment;
    struct doctor *doctor;
    struct list surveys;
    uint32_t surveys_made;
    unsigned end_held; /* while a diagnosis is being made */
    bool published_ranks;
    struct timer progress, deadline;
};

struct run *run_new(struct job *job, uint32_t restart);
void run_free(struct run *run);
void run_advance(struct run *run); /* call before each wait */

void run_enter(struct run *run, enum run_stage stage);
void run_await_all(struct run *run, enum run_stage stage); /* one that every host must finish */
void run_fail(struct run *run, enum cause cause, const struct error *why);
void run_signal(struct run *run, int number);
void run_kill(struct run *run); /* ends it with no grace */
/* Tells the hosts that joined how it ended. */
void run_say_goodbye(struct run *run, const struct error *verdict, bool again);

const char *run_stage_name(enum run_stage stage);
uint64_t run_time_in(const struct run *run, enum run_stage stage); /* microseconds, once left */
