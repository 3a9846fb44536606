#include "daemon/standing.h"

#include <errno.h>
#include <signal.h>

#include "base/list.h"
#include "base/log.h"
#include "boot/greeting.h"
#include "daemon/process.h"
#include "link/authenticator.h"
#include "link/net.h"

enum { EXPECTED_CALLERS = 64, COMPLAINT_PAUSE_MS = 1000 };

struct server {
    struct loop *loop;
    const struct credentials *credentials;
    const struct strv *allowed;
    struct list jobs;
    uint64_t quiet_until_ms;
    bool stopping;
};

struct job {
    struct list_link link;
    struct server *server;
    struct child guard;
};

static struct codec *answer(void *ctx)
{
    return credentials_answer(((struct server *)ctx)->credentials);
}

/* Logs at most one refusal a second, since anyone can call and could otherwise fill the log. */
static void refused(void *ctx, const struct address *from, const struct error *why)
{
    struct server *s = ctx;

    if (loop_now(s->loop) < s->quiet_until_ms)
        return;
    s->quiet_until_ms = loop_now(s->loop) + COMPLAINT_PAUSE_MS;
    notice("refused a caller at %s: %s", address_format(from).text, why->cause);
}

static void job_ended(void *ctx, int status, const struct rusage *usage)
{
    struct job *job = ctx;

    list_remove(&job->server->jobs, &job->link);
    free(job);
}

static void admit(void *ctx, struct link *link, struct span greeting)
{
    struct server *s = ctx;
    struct address from = net_remote_end(link_fd(link), NULL);
    struct error why;

    if (!credentials_check_caller(link, greeting, s->allowed, &why)) {
        refused(s, &from, &why);
        admission_send_last(link, ADMISSION_REFUSED, &why);
        return;
    }
    admission_send(link, ADMISSION_WELCOME, NULL);

    pid_t pid = daemon_fork_take(link, NULL);
    if (pid < 0) {
        notice("cannot start a job for %s: %s", address_format(&from).text, explain(errno));
        return;
    }
    trace("started a job for %s, as process %d", address_format(&from).text, pid);

    struct job *job = NEW(struct job);
    *job = (struct job){.server = s, .guard = {pid, job_ended, job}};
    list_append(&s->jobs, &job->link);
    child_watch(&job->guard, s->loop);
}

static void signalled(void *ctx, int number)
{
    struct server *s = ctx;

    if (!signal_asks_to_end(number))
        return;
    s->stopping = true;
    for (struct list_link *at = s->jobs.first; at; at = at->next)
        kill(LIST_ITEM(at, struct job, link)->guard.pid, SIGTERM);
}

int listen_for_jobs(const struct address *only, uint16_t port,
                    const struct credentials *credentials, const struct strv *allowed)
{
    static const struct authenticator_ops ops = {answer, admit, .refused = refused};
    struct error err;
    struct server s = {loop_new(&err), credentials, .allowed = allowed};

    if (!s.loop)
        return error_print(&err);

    int fd = net_listen(only, port, port, &port);
    if (fd < 0) {
        fail(&err, "cannot listen on port %u: %s", port, explain(errno));
        return error_print(&err);
    }

    struct authenticator *auth = authenticator_new_take(s.loop, fd, EXPECTED_CALLERS, &ops, &s);
    loop_on_signal(s.loop, signalled, &s);
    notice("listening on port %u", port);
    while (!s.stopping)
        loop_turn(s.loop);
    authenticator_free(auth);
    while (s.jobs.count)
        loop_turn(s.loop);
    return 0;
}
