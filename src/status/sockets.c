#include "status/sockets.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "base/procfs.h"

enum { BACKLOG = 128, NAME_PART_MAX = 32 };

/* The start of TEXT, as far as it can stand in a socket's name. */
static struct span name_part(const char *text)
{
    size_t length =
        strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-[]");

    return (struct span){text, MIN(length, NAME_PART_MAX)};
}

static struct span own_host(void)
{
    static char host[HOST_NAME_MAX + 1];

    gethostname(host, sizeof host);
    return name_part(host);
}

char *job_name_of_this_process(void)
{
    static const char *const variables[] = {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "JOB_ID"};
    const char *id = NULL;

    for (size_t i = 0; i < LENGTH(variables) && !id; i++)
        id = getenv(variables[i]);

    struct span batch = name_part(id ? id : ""), host = own_host();
    return xformat("%d/%.*s/%.*s", getpid(), SPAN_ARG(batch), SPAN_ARG(host));
}

static socklen_t address_of(const char *name, struct sockaddr_un *out)
{
    *out = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(out->sun_path + 1, sizeof out->sun_path - 1, "muster/%u/%s", geteuid(), name);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(out->sun_path + 1));
}

static int listen_take(char *name)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct sockaddr_un address;
    socklen_t size = address_of(name, &address);

    free(name);
    if (fd < 0 || (bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, BACKLOG) == 0))
        return fd;
    close(fd);
    return -1;
}

int status_listen_as_process(void)
{
    return listen_take(xformat("%d", getpid()));
}

int status_listen_as_job(const char *job_name, pid_t joiner)
{
    return listen_take(xformat("%s/%d", job_name, joiner));
}

bool status_peer_is_us(int fd)
{
    struct ucred peer;

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid == geteuid();
}

int status_connect(const char *socket_name, uint32_t seconds)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct timeval patience = {.tv_sec = seconds};
    struct sockaddr_un address;
    socklen_t size = address_of(socket_name, &address);

    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    if (connect(fd, (struct sockaddr *)&address, size) == 0 && status_peer_is_us(fd))
        return fd;
    close(fd);
    return -1;
}

/* Removes lines from TABLE up to the next of this user's listening sockets. Returns its name after
 * "muster/UID/", which is empty at the end of the table. */
static struct span next_socket(struct span *table)
{
    char prefix[24];

    snprintf(prefix, sizeof prefix, "@muster/%u/", geteuid());
    while (table->len) {
        struct span line = span_cut(table, '\n'), words[8];

        for (size_t i = 0; i < LENGTH(words); i++)
            words[i] = span_word(&line);
        if (span_is(words[3], "00010000") && /* listening */
            span_skip(&words[7], prefix) && words[7].len && words[7].len < SOCKET_NAME_MAX)
            return words[7];
    }
    return NO_BYTES;
}

/* Reads a socket's name. A process's own socket stands for a job whose launcher is that process. */
static bool parse_name(struct span name, struct found_job *job, struct span *batch)
{
    struct span rest = name, pid = span_cut(&rest, '/');
    bool is_process = pid.len == name.len;

    *job = (struct found_job){0};
    memcpy(job->socket, name.ptr, name.len);
    *batch = span_cut(&rest, '/');

    struct span host = span_cut(&rest, '/');
    if (!span_u32(pid, INT32_MAX, &job->pid) ||
        (!is_process && !span_u32(rest, INT32_MAX, &job->local_pid)))
        return false;
    job->joined = job->local_pid;
    if (!job->joined && (is_process || span_equal(host, own_host())))
        job->local_pid = job->pid;
    return true;
}

static bool is_wanted(const struct found_job *job, struct span batch, const char *wanted)
{
    uint32_t pid;

    return !wanted || (batch.len && span_equal(batch, name_part(wanted))) ||
           (span_u32(span_of(wanted), INT32_MAX, &pid) && pid &&
            (pid == job->pid || pid == job->local_pid));
}

size_t status_parse_jobs(struct span table, const char *wanted, struct found_job **jobs)
{
    struct pids covered = {0}; /* processes for which a job's socket has been seen */
    size_t count = 0;

    *jobs = NULL;
    for (int processes = 0; processes <= 1; processes++) {
        for (struct span rest = table, name, batch; (name = next_socket(&rest)).len;) {
            struct found_job job;

            if (span_has(name, '/') == processes || !parse_name(name, &job, &batch) ||
                (processes && pids_have(&covered, (pid_t)job.pid)))
                continue;
            pids_add(&covered, (pid_t)job.local_pid);
            if (is_wanted(&job, batch, wanted))
                *PUSH(*jobs, count) = job;
        }
    }
    free(covered.v);
    return count;
}

size_t status_find_jobs(const char *wanted, struct found_job **jobs)
{
    struct buf table = {0};
    size_t count = status_parse_jobs(file_read_at(&table, "/proc/net/unix"), wanted, jobs);
    uint32_t pid;

    /* Without /proc, a launcher on this host can still be reached by its pid. */
    if (!table.len && wanted && span_u32(span_of(wanted), INT32_MAX, &pid)) {
        *PUSH(*jobs, count) = (struct found_job){.pid = pid, .local_pid = pid};
        snprintf((*jobs)->socket, SOCKET_NAME_MAX, "%u", pid);
    }
    buf_fini(&table);
    return count;
}

bool found_jobs_are_one(const struct found_job *jobs, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        const char *joiner = strrchr(jobs->socket, '/');

        if (!joiner ||
            strncmp(jobs[i].socket, jobs->socket, (size_t)(joiner + 1 - jobs->socket)) != 0)
            return false;
    }
    return count;
}

bool status_explain_no_job(const char *wanted, struct error *err)
{
    if (wanted)
        return fail(err,
                    "no job of yours has a launcher with pid %s, or that batch id, on this host",
                    wanted);
    fail(err, "you have no job whose launcher or ranks run on this host");
    return hint(err, "--job takes the id of a Slurm job that runs elsewhere");
}

bool found_job_is_awake(const struct found_job *job, struct error *err)
{
    struct process_stat now;

    return !job->local_pid || !process_stat((pid_t)job->local_pid, &now) || now.state != 'T' ||
           fail(err, "the launcher with pid %u is stopped; `fg` or SIGCONT resumes it",
                job->local_pid);
}
