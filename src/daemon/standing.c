#include "daemon/standing.h"

#include <errno.h>
#include <signal.h>

#include "base/list.h"
#include "base/log.h"
#include "daemon/daemon.h"
#include "link/gate.h"
#include "link/net.h"

enum { EXPECTED_CALLERS = 64, COMPLAINT_PAUSE_MS = 1000 };

struct listener {
    struct loop *loop;
    const struct credentials *credentials;
    const struct strv *allowed;
    struct list jobs;
    uint64_t quiet_until_ms;
    bool stopping;
};

struct job {
    struct list_link link;
    struct listener *listener;
    struct child guard;
};

static struct codec *answer(void *ctx)
{
    return credentials_answer(((struct listener *)ctx)->credentials);
}

/* Strangers must not be able to fill the log. */
static void turned_away(void *ctx, const struct address *from, const struct error *why)
{
    struct listener *l = ctx;

    if (loop_now(l->loop) < l->quiet_until_ms)
        return;
    l->quiet_until_ms = loop_now(l->loop) + COMPLAINT_PAUSE_MS;
    notice("refused a caller at %s: %s", address_format(from).text, why->cause);
}

static void job_ended(void *ctx, int status, const struct rusage *usage)
{
    struct job *job = ctx;

    list_remove(&job->listener->jobs, &job->link);
    free(job);
}

static void admit(void *ctx, struct link *link, struct span greeting)
{
    struct listener *l = ctx;
    struct address from = net_remote_end(link_fd(link), NULL);
    struct error why;

    if (!standing_accepts(link, greeting, l->allowed, &why)) {
        turned_away(l, &from, &why);
        verdict_send_last(link, VERDICT_REFUSED, &why);
        return;
    }
    verdict_send(link, VERDICT_WELCOME, NULL);

    pid_t pid = daemon_fork_take(link, NULL);
    if (pid < 0) {
        notice("cannot start a job for %s: %s", address_format(&from).text, explain(errno));
        return;
    }
    trace("started a job for %s, as process %d", address_format(&from).text, pid);

    struct job *job = NEW(struct job);
    *job = (struct job){.listener = l, .guard = {pid, job_ended, job}};
    list_append(&l->jobs, &job->link);
    child_watch(&job->guard, l->loop);
}

static void signalled(void *ctx, int number)
{
    struct listener *l = ctx;

    if (!signal_asks_to_end(number))
        return;
    l->stopping = true;
    for (struct list_link *at = l->jobs.first; at; at = at->next)
        kill(LIST_ITEM(at, struct job, link)->guard.pid, SIGTERM);
}

int listen_for_jobs(const struct address *only, uint16_t port,
                    const struct credentials *credentials, const struct strv *allowed)
{
    static const struct gate_ops ops = {answer, admit, .turned_away = turned_away};
    struct error err;
    struct listener l = {loop_new(&err), credentials, .allowed = allowed};

    if (!l.loop)
        return error_print(&err);

    int fd = net_listen(only, port, port, &port);
    if (fd < 0) {
        fail(&err, "cannot listen on port %u: %s", port, explain(errno));
        return error_print(&err);
    }

    struct gate *gate = gate_new_take(l.loop, fd, EXPECTED_CALLERS, &ops, &l);
    loop_on_signal(l.loop, signalled, &l);
    notice("listening on port %u", port);
    while (!l.stopping)
        loop_turn(l.loop);
    gate_free(gate);
    while (l.jobs.count)
        loop_turn(l.loop);
    return 0;
}
