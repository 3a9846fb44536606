/* This host's ranks, world by world: signalling them, and reporting their exits. */
#pragma once

#include "daemon/pmi_server.h"
#include "daemon/stdin.h"

struct rank {
    struct crew *crew;
    uint32_t world, rank, app;
    struct child child;
    pid_t group; /* its process group, which may outlive it */
    struct wire *wire;
    bool provoked;
};

/* The ranks of one world. */
struct crew {
    struct ranks *all;
    const struct world *world;
    struct rank *ranks;
    size_t count, started;
    struct launch *launch; /* what it takes to start them */
};

struct ranks {
    struct local_host *host;
    struct streams streams;
    struct wireup wireup;
    struct feed feed;
    struct crew **crews;
    size_t ncrews;
    size_t running;
    bool closed; /* no more are started */
    int no_input;
};

void ranks_init(struct ranks *all, struct local_host *host);
void ranks_start(struct ranks *all, const struct world *world);
void ranks_signal(struct ranks *all, int number);
/* As ranks_signal, and for good: what dies from now on is not to blame. */
void ranks_end(struct ranks *all, int number);
/* Whether the process group of a rank that we ended still has members. */
bool ranks_linger(const struct ranks *all);
