/* Starting processes. Every fork in muster is here. */
#pragma once

#include <sched.h>
#include <sys/types.h>

#include "base/limits.h"
#include "base/strv.h"

enum spawn_kind {
    SPAWN_RANK,    /* a process group of its own */
    SPAWN_AGENT,   /* a session of its own */
    SPAWN_COMMAND, /* our own process group, and so our terminal */
};

struct spawn {
    enum spawn_kind kind;
    const char *path;
    char *const *argv, *const *envp;
    int fds[4]; /* the child's descriptors 0 to 3; each is above 2, or -1 for none */
    const char *directory;
    const cpu_set_t *cpus;
    size_t cpus_size;
    const struct process_limits *limits; /* may be NULL */
    bool ignore_sigpipe;
    bool hold; /* leave it stopped at its first instruction, for a debugger */
};

/* Call first in main: fills descriptors 0 to 2 if they are closed, and raises the limit on open
 * files. Children get the original limit back. */
void process_init(void);
/* Grows the table of descriptors. Call it before starting a thread: from then on, each doubling of
 * the table waits about 5 ms for the kernel's RCU. Children copy only the part that is in use. */
void process_reserve_descriptors(void);

/* Returns once the child has called exec, or -1 with errno. The child dies with this process. */
pid_t process_spawn(const struct spawn *how);
/* Runs a helper found in PATH until it ends or falls silent, and adds what it prints to OUT. The
 * helper is dead by the return. This blocks, so it is for a worker or for before the loop. False if
 * it could not be run. */
bool process_capture(char *const *argv, char *const *envp, struct buf *out);

/* Children that are started without waiting for each exec, which keeps more than one core busy. */
enum { SPAWN_BATCH_MAX = 16 };

struct spawn_batch {
    int ends[2];
    size_t count;
    struct spawn_slot { /* what a child needs while it still runs in our memory */
        _Alignas(16) char stack[16384];
        const struct spawn *how;
        pid_t parent, pid;
        bool failed;
    } slots[SPAWN_BATCH_MAX];
};

bool spawn_batch_open(struct spawn_batch *b);
/* HOW->hold must be false. HOW and all that it points to must not change until spawn_batch_close.
 */
void spawn_batch_add(struct spawn_batch *b, const struct spawn *how);
/* Waits for every exec. A child that failed gets the pid -1; to learn why, retry with
 * process_spawn. */
void spawn_batch_close(struct spawn_batch *b, pid_t *pids);

/* As fork, but the child keeps no descriptor other than 0 to 2 and KEEP. */
pid_t process_fork(int keep);
/* A descriptor that reads as end of file, even where there is no /dev/null. */
int process_empty_input(void);
