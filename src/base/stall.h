/* Waits on a file system that does not answer, such as a hung NFS mount. No signal handler can
 * interrupt such a wait, so another thread asks the kernel what the waiting thread is doing. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* If THREAD of this process is inside a system call on a file, sets PATH to that file's name and
 * returns true. Pipes, sockets and devices do not count as files. This never blocks. */
bool stall_find(pid_t thread, struct buf *path);
/* The error for a stall that has outlasted --launch-timeout. */
void stall_explain(const char *host, const char *path, uint32_t patience_ms, struct error *err);

/* Guards the main thread's calls while no event loop runs. If one call on a file lasts for
 * as long as PATIENCE_MS returns, a second thread calls GIVE_UP, which must end the process. A
 * patience of 0 means no limit. Time for which the process is stopped does not count. */
typedef void stall_handler(const char *path, uint32_t patience_ms);
void stall_watch_start(uint32_t (*patience_ms)(void), stall_handler *give_up);
/* Call this before the loop's thread spawns PROGRAM, since the spawn waits for the exec. In a
 * process that has had a watch, it is guarded in the same way. */
void stall_watch_spawn(const char *program);
void stall_watch_stop(void); /* each turn of a loop calls this */
