/* Starting processes. Every fork in muster is here. */
#pragma once

#include "base/before_exec.h"
#include "base/strv.h"

/* Call first in main: fills descriptors 0 to 2 if they are closed, and raises the limit on open
 * files. Children get the original limit back. */
void process_init(void);
/* Grows the table of descriptors. Call it before starting a thread: from then on, each doubling of
 * the table waits about 5 ms for the kernel's RCU. Children copy only the part that is in use. */
void process_reserve_descriptors(void);

/* Returns once the child has called exec, or -1 with errno. The child dies with this process. A
 * script with no #! line is given to sh. */
pid_t process_spawn(const struct spawn *how);
/* Runs a helper found in PATH until it ends or falls silent, and adds what it prints to OUT. The
 * helper is dead by the return. This blocks, so it is for a worker or for before the loop. False if
 * it could not be run. */
bool process_capture(char *const *argv, char *const *envp, struct buf *out);

/* Starts a child and returns before its exec, so that a file system that hangs stops only the
 * child. HOW, and all that it points to, must not change until the child has called exec or died,
 * and only then is the slot's ERROR known. The caller can learn of that moment from the end of a
 * close-on-exec pipe. With MUST_WAIT or HOW->hold, this waits for the exec after all. */
void process_start(struct spawn_slot *slot, const struct spawn *how, bool must_wait);
void spawn_slot_fini(struct spawn_slot *slot);

/* As fork, but the child keeps no descriptor other than 0 to 2 and KEEP. */
pid_t process_fork(int keep);
/* A descriptor that reads as end of file, even where there is no /dev/null. */
int process_empty_input(void);
