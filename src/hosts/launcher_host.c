#include "hosts/launcher_host.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/process.h"
#include "rank/discover.h"

struct local_guard {
    struct list_link link;
    struct launcher_host *owner;
    struct child child;
};

static void forget(struct local_guard *guard)
{
    child_forget(&guard->child, guard->owner->overlay->loop);
    list_remove(&guard->owner->guards, &guard->link);
    free(guard);
}

static void guard_exited(void *ctx, int status, const struct rusage *usage)
{
    forget(ctx);
}

pid_t launcher_host_start_daemon(struct launcher_host *l, uint32_t host)
{
    struct error why;
    pid_t pid = -1;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0 &&
        (pid = daemon_fork_take(link_new_take(ends[1], ends[1], codec_plain()), NULL)) < 0)
        close(ends[0]);
    if (pid < 0) {
        fail(&why, "cannot start on %s: %s", l->overlay->names[host], explain(errno));
        overlay_arrivals.failed(l->overlay, host, 0, &why);
        return -1;
    }

    struct local_guard *guard = NEW(struct local_guard);
    *guard = (struct local_guard){.owner = l,
                                  .child = {.pid = pid, .exited = guard_exited, .ctx = guard}};
    child_watch(&guard->child, l->overlay->loop);
    list_append(&l->guards, &guard->link);
    if (host == 0)
        l->free_port = daemon_find_port(l->overlay->config, host);
    overlay_arrivals.arrived(l->overlay, host, link_new_take(ends[0], ends[0], codec_plain()));
    return pid;
}

const struct interfaces *launcher_host_interfaces(struct launcher_host *l)
{
    if (!l->interfaces.count)
        discover_interfaces(&l->interfaces);
    return &l->interfaces;
}

void launcher_host_forget_guards(struct launcher_host *l)
{
    LIST_FOR_EACH (guard, &l->guards, struct local_guard, link)
        forget(guard);
}

void launcher_host_fini(struct launcher_host *l)
{
    launcher_host_forget_guards(l);
    free(l->interfaces.v);
}
