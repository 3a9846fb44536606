/* Delivers a signal to the program inside a rank, once, whatever wraps that program.
 *
 * A rank is often a shell script that runs the program as a child. Signalling the shell alone kills
 * it or gets no further, and signalling the whole process group doubles the signal if the shell
 * forwards it, and kills the workers that the program needs for its checkpoint. So the signal goes
 * to the *listeners*: the topmost processes that catch it, not counting shells. A shell is a
 * listener only if nothing below it is. The processes above a listener are its *wrappers*. */
#pragma once

#include "base/loop.h"

/* `timeout` counts as a shell, because it forwards a signal twice: to its child and its group. */
bool is_shell(pid_t pid);

/* Sends a signal such as SIGUSR1 to the listeners below and including RANK. A shell that has a trap
 * for that very signal gets it too, in place of its background jobs. If nothing catches the signal,
 * RANK itself gets it, so that the rank fails rather than going on to a wrapper's next command. */
void signal_pass(pid_t rank, int number);

/* Sends NUMBER to RANK and to the process group that it led at its start. */
void signal_group(pid_t rank, int number);

/* The orderly end of one rank, in two steps. First the listeners get NUMBER, while their wrappers
 * are stopped so that they can neither forward it nor run their next command. Once the listeners
 * have exited, everything else gets SIGTERM. A listener that has HEARD that signal already does not
 * get it again. Returns NULL if there is no listener, and so the second step has been taken. */
struct farewell *farewell_begin(struct loop *loop, pid_t rank, int number, bool heard);
/* Call when the rank's own process has been reaped. Takes the second step if that is still due. */
void farewell_finish(struct farewell *f);
