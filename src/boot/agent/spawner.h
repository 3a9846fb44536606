/* Starts agents where the sweep (base/sweep.h) cannot reach them.
 *
 * A daemon inherits every orphan below it, and kills those at the job's end. What an agent leaves
 * is not the job's to kill: ssh's ControlPersist master, or the daemons below us where the agent
 * only enters another namespace of this machine. So a daemon starts its agents through one child,
 * muster-agents, which inherits their orphans in its place and which the sweep spares. The launcher
 * sweeps nothing, and starts most agents as its own children.
 *
 * The exception is srun, which kills its whole step at once when it gets SIGTERM or dies. The ranks
 * would then have no time to write a checkpoint, nor the daemons to clean up. Some sites' Slurm
 * sends SIGTERM to all descendants of a cancelled job's script. So the launcher starts srun through
 * a *detached* muster-agents, which is not its descendant, and which stays until srun exits. */
#pragma once

#include "base/loop.h"
#include "base/spawn.h"

/* An agent's process, embedded in its owner. A zeroed one is not running. */
struct spawned {
    struct loop *loop;
    struct child child; /* used if the agent is this process's child */
    uint32_t id;        /* used if it is a child of muster-agents */
    void (*exited)(void *ctx, int wait_status);
    void *ctx;
};

/* HOW has a path, argv, envp and descriptors 0 to 2, which stay the caller's. False with errno. An
 * exec that fails later shows as ssh's failures do: a line on stderr, and status 255. */
bool spawned_start(struct spawned *s, struct loop *loop, const struct spawn *how, bool detached,
                   void (*exited)(void *ctx, int wait_status), void *ctx);
bool spawned_is_running(const struct spawned *s);
void spawned_signal(struct spawned *s, int number); /* with its process group */
void spawned_forget(struct spawned *s);             /* EXITED will not be called */
