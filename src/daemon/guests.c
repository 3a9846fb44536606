#include "daemon/guests.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/spawn.h"
#include "daemon/guest_process.h"
#include "status/sockets.h"

struct guest {
    struct list_link link;
    struct host_world *world;
    struct child child;
    uint32_t types_to; /* a rank, or NO_RANK if the guest runs a command */
};

static void guest_free(struct guest *guest)
{
    list_remove(&guest->world->guests, &guest->link);
    free(guest);
}

static void guest_exited(void *ctx, int status, const struct rusage *usage)
{
    struct guest *guest = ctx;

    if (status == 0 && guest->types_to != NO_RANK)
        stdin_feed_end(&guest->world->input, guest->types_to);
    guest_free(guest);
}

/* For VISIT_EXEC_HOST, any rank that runs will do. */
static const struct rank *find_running(const struct host_world *w, enum visit_kind kind,
                                       uint32_t rank)
{
    for (size_t i = 0; w && w->stage == STAGE_RUNNING && i < w->count; i++)
        if (w->ranks[i].child.pid && (kind == VISIT_EXEC_HOST || w->ranks[i].rank == rank))
            return &w->ranks[i];
    return NULL;
}

/* PURPOSE is a u8 enum visit_kind, a u32 world, and the u32 target of the visitor's question. */
static void start_guest(void *ctx, int fd, struct span purpose)
{
    const struct guests *g = ctx;
    struct reader r = reader_of(purpose);
    enum visit_kind kind = reader_u8(&r);
    struct host_world *w = host_find_world(g->host, reader_u32(&r));
    const struct rank *rank = find_running(w, kind, reader_u32(&r));
    struct error why;

    if (!rank || !reader_done(&r)) {
        close(fd);
        return;
    }
    if (kind == VISIT_TYPE)
        streams_show_prompts(&w->streams, rank->rank);
    if (kind == VISIT_TYPE && !w->job->config.shares_stdin)
        stdin_feed_hold(&w->input, rank->rank, rank->child.pid);

    pid_t pid = process_fork(fd);
    if (pid == 0)
        guest_process_run(fd, kind, rank);
    if (pid < 0) {
        fail(&why, "cannot start a process on %s: %s", g->host->name, explain(errno));
        visit_refuse_take(fd, &why);
        return;
    }
    close(fd);

    struct guest *guest = NEW(struct guest);
    *guest = (struct guest){.world = w,
                            .child = {.pid = pid, .exited = guest_exited, .ctx = guest},
                            .types_to = kind == VISIT_TYPE ? rank->rank : NO_RANK};
    list_append(&w->guests, &guest->link);
    child_watch(&guest->child, g->host->loop);
}

static void accepted(void *ctx, int fd)
{
    struct guests *g = ctx;

    if (status_peer_is_us(fd))
        tunnels_open_take(&g->tunnels, g->host->number, fd, NO_BYTES);
    else
        close(fd);
}

void guests_start(struct guests *g, struct local_host *host, pid_t joiner, bool listens)
{
    static const struct listener_ops ops = {.accepted = accepted};
    int fd =
        listens && host->config.job_name ? status_listen_as_job(host->config.job_name, joiner) : -1;

    g->host = host;
    g->tunnels =
        (struct tunnels){.loop = host->loop, .to = host->tree, .answer = start_guest, .ctx = g};
    if (fd >= 0)
        listener_start_take(&g->listener, host->loop, fd, &ops, g);
}

void guests_stop(struct guests *g)
{
    listener_stop(&g->listener);
    tunnels_close(&g->tunnels);
    g->host = NULL;
}

void guests_take(struct guests *g, const struct message *m)
{
    if (g->host)
        tunnels_take(&g->tunnels, m);
}

void guests_dismiss(const struct host_world *w)
{
    LIST_FOR_EACH (guest, &w->guests, struct guest, link)
        kill(guest->child.pid, SIGTERM);
}

void guests_kill(struct host_world *w)
{
    LIST_FOR_EACH (guest, &w->guests, struct guest, link) {
        kill(guest->child.pid, SIGKILL);
        child_forget(&guest->child, w->host->loop);
        guest_free(guest);
    }
}
