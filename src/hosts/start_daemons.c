#include "hosts/start_daemons.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/process.h"
#include "rank/discover.h"

struct local_guard {
    struct list_link link;
    struct daemon_starter *starter;
    struct child child;
};

static void forget(struct local_guard *guard)
{
    child_forget(&guard->child, guard->starter->overlay->loop);
    list_remove(&guard->starter->guards, &guard->link);
    free(guard);
}

static void guard_exited(void *ctx, int status, const struct rusage *usage)
{
    forget(ctx);
}

void start_local_daemon(struct daemon_starter *s, uint32_t host)
{
    struct error why;
    pid_t pid = -1;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0 &&
        (pid = daemon_fork_take(link_new_take(ends[1], ends[1], codec_plain()), NULL)) < 0)
        close(ends[0]);
    if (pid < 0) {
        fail(&why, "cannot start on %s: %s", s->plan->hosts.v[host].name, explain(errno));
        overlay_arrivals.failed(s->overlay, host, 0, &why);
        return;
    }

    struct local_guard *guard = NEW(struct local_guard);
    *guard = (struct local_guard){.starter = s, .child = {pid, guard_exited, guard}};
    child_watch(&guard->child, s->overlay->loop);
    list_append(&s->guards, &guard->link);
    overlay_arrivals.arrived(s->overlay, host, link_new_take(ends[0], ends[0], codec_plain()));
}

const struct interfaces *daemon_starter_interfaces(struct daemon_starter *s)
{
    if (!s->interfaces.count)
        discover_interfaces(&s->interfaces);
    return &s->interfaces;
}

void start_one_daemon(struct daemon_starter *s, uint32_t host)
{
    const struct plan *plan = s->plan;

    if (plan->options->connect) {
        if (!s->connections)
            s->connections =
                connections_new(s->overlay->loop, s->credentials, (uint16_t)plan->options->connect,
                                &overlay_arrivals, s->overlay);
        connections_add(s->connections, host, s->overlay->names[host], plan->tree.launch_ms);
    } else if (plan_is_local(plan, plan->hosts.v[host].name)) {
        start_local_daemon(s, host);
    } else {
        daemon_starter_interfaces(s);
        overlay_log_in(s->overlay, host, 1, plan->tree.launch_ms);
    }
}

bool daemons_form_levels(const struct daemon_starter *s)
{
    const struct plan *plan = s->plan;

    return !plan->flat && !plan->options->connect &&
           (plan->options->join || plan->tree.agent_kind != AGENT_LOCAL) &&
           plan->hosts.count > plan->tree.fanout;
}

/* Shares are runs of hosts, so this host, which needs no login, ends one early. */
static void log_in_to_hosts(struct daemon_starter *s)
{
    const struct plan *plan = s->plan;
    uint32_t count = (uint32_t)plan->hosts.count, remote = 0;
    bool *local = xcalloc(count, sizeof *local);

    for (uint32_t host = 0; host < count; host++) {
        local[host] = plan_is_local(plan, plan->hosts.v[host].name);
        remote += !local[host];
    }
    if (remote)
        daemon_starter_interfaces(s);

    uint32_t share = plan->flat ? 1 : node_share_size(remote, plan->tree.fanout);
    for (uint32_t host = 0, size = 1; host < count; host += size) {
        size = 1;
        while (!local[host] && size < share && host + size < count && !local[host + size])
            size++;
        if (local[host])
            start_local_daemon(s, host);
        else
            overlay_log_in(s->overlay, host, size, plan->tree.launch_ms);
    }
    free(local);
}

void start_all_daemons(struct daemon_starter *s)
{
    if (!s->plan->options->connect)
        log_in_to_hosts(s);
    for (uint32_t host = 0; s->plan->options->connect && host < s->plan->hosts.count; host++)
        start_one_daemon(s, host);
}

void daemon_starter_cancel(struct daemon_starter *s)
{
    overlay_end(s->overlay);
    if (s->connections)
        connections_cancel(s->connections);
}

void daemon_starter_forget_guards(struct daemon_starter *s)
{
    LIST_FOR_EACH (guard, &s->guards, struct local_guard, link)
        forget(guard);
}

void daemon_starter_fini(struct daemon_starter *s)
{
    daemon_starter_forget_guards(s);
    connections_free(s->connections);
    free(s->interfaces.v);
}
