/* What a child of base/spawn.c is to become, and what it does between clone and exec. */
#pragma once

#include <sched.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "base/limits.h"

#ifdef __SANITIZE_ADDRESS__
enum { SPAWN_STACK_BYTES = 65536 };
#else
enum { SPAWN_STACK_BYTES = 1024 }; /* before_exec.c needs about 100, and no signal has a handler */
#endif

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

/* What a child needs while it runs in this process's memory, which it does until it calls exec. A
 * zeroed slot is ready for use, and a slot may be used for one child after another. */
struct spawn_slot {
    _Alignas(16) char stack[SPAWN_STACK_BYTES];
    const struct spawn *how;
    char **script_argv; /* for sh, if the program turns out to be a script */
    pid_t parent, pid;
    int error; /* the errno of a failed start; the loop reaps a child that has failed */
};

/* Notes what children must know of this process. Returns the limit on open files, which children
 * will get however this process changes its own. */
struct rlimit before_exec_init(void);
/* The child's first function, whose argument is its struct spawn_slot. It returns only if the
 * program could not be run, and the slot then has the reason. */
int before_exec_run(void *slot);
/* Raises this process's soft limits towards WANTED, as far as its hard limits allow, and sets its
 * umask. No limit is lowered, because a login node's small limit on locked memory would break
 * InfiniBand on the compute nodes. */
void before_exec_apply_limits(const struct process_limits *wanted);
