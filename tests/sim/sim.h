/* A job on a made-up clock and network. The tree, the wire-up service, the roster and the verdict
 * are the shipped code; what is made up is the operating system around them, and the ranks. */
#pragma once

#include "base/list.h"
#include "launcher/outcome.h"
#include "pmi/pmi.h"
#include "tree/node.h"

/* In microseconds of CPU, unless said otherwise. docs/performance.md says how they were measured.
 */
struct costs {
    uint64_t login_wait;   /* elapsed */
    uint64_t latency;      /* elapsed, for each message */
    uint64_t login_parent; /* the agent's fork and exec, the handshake, the parting */
    uint64_t login_child;  /* the shells, the daemon and its guard */
    uint64_t fork;         /* one rank's life */
    uint64_t message;      /* at each end of a link; once on a rank's socket */
    uint64_t megabyte;     /* at each end */
    unsigned shared_cores; /* 0 if each process has a core to itself */
};

enum fault {
    FAULT_NONE,
    FAULT_EXIT,
    FAULT_CRASH,
    FAULT_ABORT,
    FAULT_NO_FINALIZE,
    FAULT_NO_INIT,
    FAULT_HOST_DIES,
    FAULT_HOST_FREEZES,
    FAULT_NO_LOGIN,
    FAULT_COUNT,
};

struct scenario {
    uint32_t hosts, each, fanout;
    uint32_t fences;
    uint32_t put_bytes; /* for each rank; 0 for none */
    uint32_t spawn;     /* ranks that rank 0 spawns */
    bool head_only;
    uint64_t jitter; /* up to this much is added to every wait */
    enum fault fault;
    uint32_t victim;   /* a rank or a host */
    uint64_t fault_at; /* a step of the rank's, or a time for the host */
    struct costs costs;
    uint64_t seed;
};

struct result {
    uint64_t started_us, fenced_us, ended_us; /* all ranks; the first fence; the job */
    uint64_t bytes, memory, children;         /* each at the process that has most */
    enum cause cause;
    struct error verdict;
    uint32_t culprit;
    bool struck;       /* the fault came while the job still needed that host */
    const char *wrong; /* NULL, or the promise that was broken */
    uint32_t digest;   /* of every event and its time */
};

struct result simulate(const struct scenario *s);

/* The rest is shared by the simulator's own files. */

struct process {
    struct sim *sim;
    uint32_t host; /* NO_HOST for the launcher */
    struct node *node;
    struct end *parent;
    struct list children, logins; /* the logins that wait for their turn */
    size_t logging_in;
    struct strv names;
    uint64_t busy_until, turn_ends;
    bool dead, frozen, ending, done;

    struct pmi *pmi;
    struct list ranks;
    size_t running;

    uint64_t bytes, most_children;
    int64_t memory, peak_memory;
};

struct sim {
    const struct scenario *s;
    uint64_t now, random, serial;
    struct event *heap;
    size_t nevents;
    uint64_t cores[8];
    struct process launcher, *daemons;

    struct hosts hosts;
    struct roster roster;
    struct outcome outcome;
    size_t up;
    struct end *ends; /* the newest */
    struct result result;
};

typedef void action(struct process *p, void *arg);

/* engine.c */
void sim_at(struct process *p, uint64_t at, action *act, void *arg);
uint64_t sim_spend(struct process *p, uint64_t cost); /* returns when that work will be done */
bool sim_step(struct sim *sim);
uint64_t sim_jitter(struct sim *sim);
void *sim_alloc(size_t size); /* not counted against any process */

/* tree.c */
void process_settle(struct process *p); /* after each event */
void process_send(struct process *p, enum message type, struct buf *body);

/* ranks.c */
void ranks_begin(struct process *p, const struct world *world);
void ranks_kill(struct process *p);
void ranks_free(struct process *p);
