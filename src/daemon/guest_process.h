/* A guest: a process that a daemon forks to serve one visit (status/visit.h), so that nothing which
 * the visit does can block or harm the daemon. It runs the command of --exec, or writes what the
 * user of --attach --stdin types. Whatever its command starts is killed when the guest exits. */
#pragma once

#include "daemon/state.h"
#include "status/visit.h"

/* Serves the visitor at FD. Exits with status 0 only if the visitor has sent an end of file. */
_Noreturn void guest_process_run(int fd, enum visit_kind kind, const struct rank *rank);
