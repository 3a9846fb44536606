#include "boot/agent/spawner.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/stall.h"
#include "base/sweep.h"

enum { AGENT_FDS = 3, CANNOT_RUN = 255 << 8 };

/* The spawner shares a socket pair with its client. A request with a body (a path, an argv and an
 * environment) carries descriptors too, and starts an agent; a request without a body kills that
 * agent. The client's writes may block, so to avoid a deadlock the spawner's writes never do. */
struct request {
    uint32_t id, body_size;
    int signal; /* for the agent's process group, if there is no body */
};

struct exit_report {
    uint32_t id;
    int wait_status;
};

union fd_message {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(AGENT_FDS * sizeof(int))];
};

/* The spawner's side. */

struct spawner {
    struct loop *loop;
    struct watch socket;
    struct buf reports;
    struct table agents; /* by id */
};

struct agent_child {
    struct spawner *spawner;
    struct child child;
    uint32_t id;
};

static void flush_reports(struct spawner *sp)
{
    if (!sp->socket.loop || (buf_write(&sp->reports, sp->socket.fd) < 0 && errno != EAGAIN))
        buf_clear(&sp->reports);
    watch_set(&sp->socket, sp->reports.len ? POLLIN | POLLOUT : POLLIN);
}

static void report_exit(void *ctx, int status, const struct rusage *usage)
{
    struct agent_child *agent = ctx;
    struct exit_report report = {agent->id, status};

    buf_add(&agent->spawner->reports, BYTES_OF(report));
    flush_reports(agent->spawner);
    free(table_remove(&agent->spawner->agents, BYTES_OF(report.id)));
}

static void start_agent(struct spawner *sp, uint32_t id, struct span body, const int *fds)
{
    struct agent_child *agent = NEW(struct agent_child);
    struct reader r = reader_of(body);
    struct strv argv = {0}, env = {0};
    char *path = reader_text(&r);

    strv_decode(&argv, &r);
    strv_decode(&env, &r);

    struct spawn how = {SPAWN_AGENT, path, argv.v, env.v, .fds = {fds[0], fds[1], fds[2], -1}};
    *agent = (struct agent_child){sp, {process_spawn(&how), report_exit, agent}, id};
    table_put(&sp->agents, BYTES_OF(id), agent);
    if (agent->child.pid > 0) {
        child_watch(&agent->child, sp->loop);
    } else {
        dprintf(fds[2], "cannot run %s: %s\n", path, explain(errno));
        report_exit(agent, CANNOT_RUN, NULL);
    }
    strv_fini(&argv);
    strv_fini(&env);
    free(path);
}

static bool read_body(int fd, size_t size, struct buf *body)
{
    while (body->len < size) {
        ssize_t count = buf_read(body, fd, size - body->len);

        if (count == 0 || (count < 0 && errno != EAGAIN))
            return false;
        if (count < 0)
            poll(&(struct pollfd){fd, POLLIN, 0}, 1, -1);
    }
    return true;
}

static void take_request(void *ctx)
{
    struct spawner *sp = ctx;
    struct request request;
    union fd_message control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&request, sizeof request},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    ssize_t count = recvmsg(sp->socket.fd, &message, MSG_CMSG_CLOEXEC);
    struct buf body = {0};
    int fds[AGENT_FDS];

    if (count < 0 && errno == EAGAIN) {
        flush_reports(sp);
    } else if (count != sizeof request || !read_body(sp->socket.fd, request.body_size, &body)) {
        watch_close(&sp->socket);
    } else if (body.len) {
        memcpy(fds, CMSG_DATA(&control.header), sizeof fds);
        start_agent(sp, request.id, buf_span(&body), fds);
        for (size_t i = 0; i < AGENT_FDS; i++)
            close(fds[i]);
    } else {
        const struct agent_child *agent = table_get(&sp->agents, BYTES_OF(request.id));

        if (agent) /* the agent is not reaped yet, so its pid cannot have been reused */
            kill(-agent->child.pid, request.signal);
    }
    buf_fini(&body);
}

/* GUARD and DAEMON are the two processes that sweep, or both 0 for a detached spawner. */
static _Noreturn void run_spawner(int fd, pid_t guard, pid_t daemon)
{
    struct error err;
    struct spawner sp = {.loop = loop_new(&err)};

    if (!sp.loop)
        _exit(STATUS_MUSTER);
    prctl(PR_SET_NAME, "muster-agents");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    /* The spawner's exit hands its children to the process above it, so it must outlast both that
     * sweep. The kernel sends this signal, which only wakes the loop, at each parent's death. */
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    ioctl(fd, FIONBIO, &(int){1});
    watch_take(&sp.socket, sp.loop, fd, POLLIN, take_request, &sp);
    while (daemon ? getppid() == daemon || getppid() == guard : sp.socket.loop || sp.agents.count)
        loop_turn(sp.loop);
    _exit(0);
}

/* Leaves the launcher's family, session and output. Returns in a grandchild of the launcher. */
static void detach(int keep)
{
    int empty = process_empty_input();

    setsid();
    for (int fd = 0; fd <= 2; fd++)
        dup2(empty, fd);
    if (process_fork(keep) != 0)
        _exit(0);
}

/* The side of the spawner's client, a daemon or the launcher. A process has at most one spawner,
 * from its first agent on. */

static struct {
    struct child child;
    struct watch socket;
    struct buf reports;
    struct table running; /* struct spawned, by id */
    uint32_t last_id;
} ours;

static void finish(uint32_t id, int wait_status)
{
    struct spawned *s = table_remove(&ours.running, BYTES_OF(id));

    if (s) {
        s->id = 0;
        s->exited(s->ctx, wait_status);
    }
}

/* The spawner has been killed, and its agents have died with it. */
static void lose_spawner(void)
{
    watch_close(&ours.socket);
    buf_clear(&ours.reports);
    for (uint32_t id = ours.last_id; id; id--)
        finish(id, SIGKILL);
}

static void take_reports(void *ctx)
{
    struct exit_report report;
    ssize_t count = recv(ours.socket.fd, buf_reserve(&ours.reports, 1024), 1024, MSG_DONTWAIT);

    if (count == 0 || (count < 0 && errno != EAGAIN))
        lose_spawner();
    ours.reports.len += (size_t)MAX(count, 0);
    while (ours.reports.len >= sizeof report) {
        memcpy(&report, ours.reports.ptr, sizeof report);
        buf_consume(&ours.reports, sizeof report);
        finish(report.id, report.wait_status);
    }
}

static void spawner_exited(void *ctx, int status, const struct rusage *usage)
{
    sweep_spare(0);
    lose_spawner();
}

static bool start_spawner(struct loop *loop)
{
    pid_t guard = sweep_enabled_by(), daemon = guard ? getpid() : 0;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return false;

    pid_t pid = process_fork(ends[1]);
    if (pid == 0 && !guard)
        detach(ends[1]);
    if (pid == 0)
        run_spawner(ends[1], guard, daemon);
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return false;
    }
    if (guard) {
        sweep_spare(pid);
        ours.child = (struct child){.pid = pid, .exited = spawner_exited};
        child_watch(&ours.child, loop);
    }
    watch_take(&ours.socket, loop, ends[0], POLLIN, take_reports, NULL);
    return true;
}

static bool send_request(uint32_t id, int number, struct span body, const int *fds)
{
    struct request request = {id, (uint32_t)body.len, number};
    union fd_message control = {.header = {.cmsg_len = CMSG_LEN(AGENT_FDS * sizeof(int)),
                                           .cmsg_level = SOL_SOCKET,
                                           .cmsg_type = SCM_RIGHTS}};
    struct msghdr message = {.msg_iov = &(struct iovec){&request, sizeof request}, .msg_iovlen = 1};

    if (fds) {
        memcpy(CMSG_DATA(&control.header), fds, AGENT_FDS * sizeof(int));
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    errno = EPIPE;
    return ours.socket.loop && sendmsg(ours.socket.fd, &message, MSG_NOSIGNAL) == sizeof request &&
           file_write_all(ours.socket.fd, body);
}

static bool start_through_spawner(struct spawned *s, const struct spawn *how)
{
    struct strv argv = strv_view((char **)how->argv), env = strv_view((char **)how->envp);
    struct buf body = {0};

    if (!ours.child.pid && !ours.socket.loop && !start_spawner(s->loop))
        return false;
    buf_text(&body, how->path);
    strv_encode(&argv, &body);
    strv_encode(&env, &body);
    if (send_request(++ours.last_id, 0, buf_span(&body), how->fds)) {
        s->id = ours.last_id;
        table_put(&ours.running, BYTES_OF(s->id), s);
    }
    buf_fini(&body);
    return s->id;
}

static void child_exited(void *ctx, int status, const struct rusage *usage)
{
    struct spawned *s = ctx;

    s->exited(s->ctx, status);
}

bool spawned_start(struct spawned *s, struct loop *loop, const struct spawn *how, bool detached,
                   void (*exited)(void *ctx, int wait_status), void *ctx)
{
    *s = (struct spawned){.loop = loop, .exited = exited, .ctx = ctx};
    if (detached || sweep_enabled_by())
        return start_through_spawner(s, how);
    stall_watch_spawn(how->path);

    pid_t pid = process_spawn(how);
    if (pid < 0)
        return false;
    s->child = (struct child){pid, child_exited, s};
    child_watch(&s->child, loop);
    return true;
}

bool spawned_is_running(const struct spawned *s)
{
    return s->id || s->child.pid;
}

void spawned_signal(struct spawned *s, int number)
{
    if (s->id)
        send_request(s->id, number, NO_BYTES, NULL);
    else if (s->child.pid) /* the agent is not reaped yet, so its pid cannot have been reused */
        kill(-s->child.pid, number);
}

void spawned_forget(struct spawned *s)
{
    if (s->id)
        table_remove(&ours.running, BYTES_OF(s->id));
    else if (s->child.pid)
        child_forget(&s->child, s->loop);
    s->id = 0;
}
