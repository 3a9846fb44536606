#include "launcher/start_daemons.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/daemon.h"
#include "daemon/host.h"
#include "launcher/progress.h"
#include "rank/discover.h"

struct local_guard {
    struct list_link link;
    struct run *run;
    struct child child;
};

static void forget(struct local_guard *guard)
{
    child_forget(&guard->child, guard->run->job->loop);
    list_remove(&guard->run->guards, &guard->link);
    free(guard);
}

static void guard_exited(void *ctx, int status, const struct rusage *usage)
{
    forget(ctx);
}

static void fork_daemon(struct run *run, uint32_t host)
{
    struct error why;
    pid_t pid = -1;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0 &&
        (pid = daemon_fork_take(link_new_take(ends[1], ends[1], codec_plain()), NULL)) < 0)
        close(ends[0]);
    if (pid < 0) {
        fail(&why, "cannot start on %s: %s", run->names.v[host], explain(errno));
        relay_arrivals.failed(&run->relay, host, 0, &why);
        return;
    }

    struct local_guard *guard = NEW(struct local_guard);
    *guard = (struct local_guard){.run = run, .child = {pid, guard_exited, guard}};
    child_watch(&guard->child, run->job->loop);
    list_append(&run->guards, &guard->link);
    relay_arrivals.arrived(&run->relay, host, link_new_take(ends[0], ends[0], codec_plain()));
}

static void plant_root(struct run *run)
{
    struct job *job = run->job;
    const struct hosts *hosts = &job->plan->hosts;
    struct buf setup = {0};

    for (size_t host = 0; host < hosts->count; host++)
        strv_add(&run->names, hosts->v[host].name);
    run->facts = xcalloc(hosts->count, sizeof *run->facts);
    run->states = xcalloc(hosts->count, sizeof *run->states);
    roster_init(&run->roster, hosts);
    struct buf first = {0};
    job_config_encode(&job->plan->job, &first);
    buf_bytes(&setup, buf_span(&first));
    buf_fini(&first);
    tree_config_encode(&job->plan->tree, &setup);
    node_make_root(run->relay.node, (uint32_t)hosts->count, buf_span(&setup));
    relay_start(&run->relay, &job->plan->tree, &job->interfaces, 0, (uint32_t)hosts->count,
                run->names.v);
    buf_fini(&setup);
    run_await_all(run, RUN_LAUNCH);
}

static void connect_to_hosts(struct run *run)
{
    struct job *job = run->job;

    run->connections =
        connections_new(job->loop, &job->credentials, (uint16_t)job->options->connect,
                        &relay_arrivals, &run->relay);
    for (uint32_t host = 0; host < run->names.count; host++)
        connections_add(run->connections, host, run->names.v[host], job->options->launch_ms);
}

/* Shares are runs of hosts, so this host, which needs no login, ends one early. */
static void log_in_to_hosts(struct run *run)
{
    const struct plan *plan = run->job->plan;
    uint32_t count = (uint32_t)run->names.count, remote = 0;
    bool *local = xcalloc(count, sizeof *local);

    for (uint32_t host = 0; host < count; host++) {
        local[host] = plan_is_local(plan, run->names.v[host]);
        remote += !local[host];
    }
    if (remote && !run->job->interfaces.count)
        discover_interfaces(&run->job->interfaces);

    uint32_t share = plan->flat ? 1 : node_share_size(remote, plan->tree.fanout);
    for (uint32_t host = 0, size = 1; host < count; host += size) {
        size = 1;
        while (!local[host] && size < share && host + size < count && !local[host + size])
            size++;
        if (local[host])
            fork_daemon(run, host);
        else
            relay_log_in(&run->relay, host, size, plan->tree.launch_ms);
    }
    free(local);
}

void launch_adopt_joiners(struct run *run)
{
    struct job *job = run->job;
    uint32_t count = job->options->nodes - 1;
    struct joiner *guests = xcalloc(count, sizeof *guests);

    timer_stop(&run->deadline);
    join_server_close(job->lobby, guests);
    plan_add_joiners(job->plan, guests, count);
    plant_root(run);
    run->relay.keep_finished = true;
    fork_daemon(run, 0);
    for (uint32_t i = 0; i < count; i++) {
        relay_arrivals.arrived(&run->relay, i + 1, guests[i].link);
        free(guests[i].name);
    }
    free(guests);
}

static void joiners_are_late(void *ctx)
{
    struct run *run = ctx;
    struct buf missing = {0};
    struct error why;

    progress_describe(run, &missing);
    fail(&why, "gave up after %g s of %s", run->job->options->launch_ms / 1000.0,
         buf_string(&missing));
    hint(&why, "--launch-timeout changes the limit");
    run_fail(run, CAUSE_START, &why);
    buf_fini(&missing);
}

void launch_begin(struct run *run)
{
    struct job *job = run->job;
    const struct options *o = job->options;

    if (job->lobby) {
        run_enter(run, RUN_GATHER);
        join_server_open(job->lobby, job->plan->job.restart < o->restarts);
        if (o->launch_ms)
            timer_start(&run->deadline, job->loop, o->launch_ms, joiners_are_late, run);
        return;
    }
    plant_root(run);
    if (o->connect)
        connect_to_hosts(run);
    else
        log_in_to_hosts(run);
}

void launch_forget_guards(struct run *run)
{
    for (struct list_link *at = run->guards.first, *next; at; at = next) {
        next = at->next;
        forget(LIST_ITEM(at, struct local_guard, link));
    }
}
