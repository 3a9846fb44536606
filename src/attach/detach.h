/* --detach: the launcher runs on in a session of its own, and writes all its output to a new file
 * in the working directory. That file's last line then gives the job's exit status. */
#pragma once

#include "base/error.h"

/* Returns only in the new launcher. The calling process waits until the ranks have started, prints
 * the launcher's pid and exits; or it shows why they could not, and exits with that status.
 * RESTART_THREADS runs first in the new launcher, which the fork has left with one thread. */
void detach(void (*restart_threads)(void));
/* If this launcher is detached, writes the last line of its file. Returns STATUS. */
int detach_record_end(int status);

/* For a detached job that is no longer running: shows the end of its file, and sets its STATUS. JOB
 * is the launcher's pid, or the path of the file. Returns false if there is no such file. */
bool detach_show_outcome(const char *job, int *status);
