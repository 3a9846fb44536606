/* What every daemon of a job is told first: the settings that hold for all hosts and worlds. */
#pragma once

#include "job/binding.h"

#define ALL_RANKS (NO_RANK - 1)

enum agent_kind {
    AGENT_SHELL, /* AGENT HOST WORD..., once for each host */
    AGENT_SLURM, /* srun, once for all hosts */
    AGENT_LOCAL, /* no agent: every "host" is this one */
};

struct port_range {
    uint16_t first, last; /* 0 and 0 for any */
};

struct setup {
    char *name;   /* random; worlds are called NAME@1, NAME@2 and so on */
    char *fabric; /* a random key for the PSM2 fabric */
    uint32_t restart, max_restarts;

    enum agent_kind agent_kind;
    struct strv agent;
    struct strv daemon_wrapper; /* a debugger to run daemons under */
    char *own_path;             /* the launcher's file; NULL if unknown */
    bool own_path_is_safe;      /* no other user could have put a file there */
    char *remote_path, *key_path;
    uint32_t fanout;
    struct port_range ports;
    char *net_include, *net_exclude; /* NULL, or networks and interfaces for muster's own links */
    char *net;                       /* NULL, "none", or those for the ranks */

    uint32_t launch_ms, host_ms, grace_ms; /* 0 is never, except for the grace */

    struct strv env;
    char *directory; /* the launcher's */
    char *tmpdir;    /* NULL, or where job directories go */
    struct binding binding;
    bool count_cores; /* placement depends on the hosts' topologies */
    bool several_hosts;
    uint32_t stdin_rank;
    bool terminal, merge_stderr, verbose;
    uint16_t rows, columns; /* of the terminal */
    bool hold;              /* ranks of the first world wait for a debugger */
};

void setup_fini(struct setup *s);
void setup_encode(const struct setup *s, struct buf *out);
bool setup_decode(struct setup *s, struct reader *r);
