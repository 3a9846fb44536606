/* The local sockets through which a user reaches a running job, and how a command finds them. They
 * are abstract Unix sockets, which leave no file behind, and both ends check the other's user.
 *
 *   muster/UID/PID                     a launcher, or the muster of a host that joined
 *   muster/UID/PID/BATCH/HOST/JOINER   the job, on each of its hosts
 *
 * PID/BATCH/HOST is the job's name: its launcher's pid, its batch job's id if it has one, and its
 * launcher's host. JOINER is the pid of the muster that joined the job from this host, or 0. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

enum { SOCKET_NAME_MAX = 90 }; /* of the part after "muster/UID/", with its NUL */

char *job_name_of_this_process(void); /* the caller frees it */

/* These return a non-blocking listening socket, or -1. The launcher takes the job's socket on its
 * own host, so its daemon there gets none. */
int status_listen_as_process(void);
int status_listen_as_job(const char *job_name, pid_t joiner);

/* Returns a blocking socket whose calls give up after SECONDS; or -1, also if another user is at
 * the other end. */
int status_connect(const char *socket_name, uint32_t seconds);
bool status_peer_is_us(int fd); /* whether the process at the other end has our user id */

struct found_job {
    uint32_t pid;       /* the launcher's, on its own host */
    uint32_t local_pid; /* of the launcher or the joiner if it runs on this host, or else 0 */
    bool joined;        /* LOCAL_PID is a joiner's, whose own socket tells of this host alone */
    char socket[SOCKET_NAME_MAX]; /* leads to the launcher */
};

/* Lists this user's jobs on this host, and returns how many there are. WANTED is NULL for all, or
 * a pid or a batch job's id. The caller frees *JOBS. */
size_t status_find_jobs(const char *wanted, struct found_job **jobs);
/* The same for a TABLE in the format of /proc/net/unix. */
size_t status_parse_jobs(struct span table, const char *wanted, struct found_job **jobs);
/* Whether all are the same job, which several joiners on this host can make appear more than once.
 */
bool found_jobs_are_one(const struct found_job *jobs, size_t count);
/* Says that no job was found, and returns false. */
bool status_explain_no_job(const char *wanted, struct error *err);
/* Returns false, with the reason, if the process that would have to answer is stopped. */
bool found_job_is_awake(const struct found_job *job, struct error *err);
