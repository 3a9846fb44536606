#include "daemon/daemon.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/log.h"
#include "base/procfs.h"
#include "base/spawn.h"
#include "boot/agent/connect_back.h"
#include "daemon/guard.h"
#include "daemon/shutdown.h"
#include "doctor/host_checks.h"
#include "doctor/net_probe.h"
#include "link/net.h"
#include "pmi/store.h"
#include "rank/discover.h"
#include "ship/receive.h"
#include "status/sample.h"

enum { GUARD_STOPPED_PINGS = 4, SETUP_PATIENCE_MS = 120000 };

struct daemon {
    struct local_host host;
    struct strv names; /* this host's, then those below it */
    struct ranks ranks;
    struct job_end end;
    struct unpacker unpacker;
    const struct own_command *own;
    struct timer setup_deadline;

    pid_t guard;
    unsigned guard_stopped; /* pings for which it has been */
    bool started;           /* the share has come */
    bool dismissed;         /* the launcher has said to end, or is gone */
    bool done, over;
    struct parting *parting;
};

static void send_note(void *ctx, enum log_level level, const char *text)
{
    struct daemon *d = ctx;
    struct buf body = {0};

    buf_u32(&body, d->host.number);
    buf_u8(&body, level);
    buf_text(&body, text);
    relay_send(&d->host.relay, MSG_NOTE, &body);
}

static void report_up(struct daemon *d)
{
    struct local_host *host = &d->host;
    const struct link *up = relay_parent_link(&host->relay);
    struct buf body = {0};

    host->facts.cpus = 1;
    if (host->setup.count_cores)
        discover_cpus(&host->facts, host->setup.hwthreads);
    if (host->setup.list_interfaces)
        discover_interfaces(&host->facts.interfaces);
    host->facts.link = net_local_end(link_fd(up), NULL);
    host->facts.free_port = net_free_port();
    for (size_t i = 0; i < host->facts.reached.count; i++)
        trace("reached its parent at %s", address_format(&host->facts.reached.v[i]).text);
    for (size_t i = 0; i < host->facts.unreached.count; i++)
        trace("did not reach its parent at %s", address_format(&host->facts.unreached.v[i]).text);
    buf_u32(&body, host->number);
    host_info_encode(&host->facts, &body);
    relay_send(&host->relay, MSG_HOST_UP, &body);
}

static bool take_setup(struct daemon *d, struct reader *r)
{
    struct job_config *setup = &d->host.job;
    struct reader job = reader_of(reader_bytes(r));

    if (!job_config_decode(setup, &job) || !tree_config_decode(&d->host.setup, r))
        return false;
    if (d->own) {
        strv_fini(&setup->env);
        strv_add_all(&setup->env, d->own->setup->env.v);
        xreplace(&setup->directory, d->own->setup->directory);
    }
    d->host.scratch->host_ms = d->host.setup.host_ms;
    snprintf(d->host.scratch->job_name, sizeof d->host.scratch->job_name, "%s", setup->name);
    d->parting->again = setup->restart < setup->max_restarts;
    return true;
}

static bool take_share(struct daemon *d, struct reader *r)
{
    struct local_host *host = &d->host;

    host->number = reader_u32(r);
    strv_decode(&d->names, r);
    if (!reader_done(r))
        return false;
    host->name = d->names.v[0];
    d->started = true;
    timer_stop(&d->setup_deadline);
    log_to(send_note, d);
    log_set_verbose(host->setup.verbose);
    ranks_init(&d->ranks, host);

    uint32_t count = (uint32_t)d->names.count,
             share = node_share_size(count - 1, host->setup.fanout);
    relay_start(&host->relay, &host->setup, &host->facts.interfaces, host->number, count,
                d->names.v);
    report_up(d);
    /* Half the time, so that the launcher has the rest if these hosts must be handed back. */
    for (uint32_t i = 1; i < count; i += share)
        relay_log_in(&host->relay, host->number + i, MIN(share, count - i),
                     host->setup.launch_ms / 2);
    return true;
}

static void end(struct daemon *d, bool at_once)
{
    relay_end(&d->host.relay);
    if (d->started)
        job_end_begin(&d->end, at_once);
}

/* A batch system that is cancelling the job may kill us and the guard together during the grace, so
 * the files go first as well as last. Shipped ones may still be needed. */
static void end_unbidden(struct daemon *d, bool at_once)
{
    if (d->started && !d->done && !d->host.cargo)
        scratch_remove(d->host.scratch, d->host.name);
    end(d, at_once);
}

/* Ends this host's ranks, and tells the launcher why. It then ends the rest, and dismisses us. */
static void give_up(struct daemon *d, const struct error *why, bool at_once)
{
    relay_fail(&d->host.relay, LOSS_DEAD, why);
    end_unbidden(d, at_once);
}

static void check_guard(struct daemon *d)
{
    struct process_stat guard;
    struct error why;

    if (!process_stat(d->guard, &guard) || guard.state != 'T') {
        d->guard_stopped = 0;
    } else if (++d->guard_stopped == GUARD_STOPPED_PINGS) {
        fail(&why, "lost %s: its muster-guard is stopped, and could not clean up after a crash",
             d->host.name);
        give_up(d, &why, false);
    }
}

static bool take_bye(struct daemon *d, struct reader *r)
{
    d->parting->again = reader_u8(r);
    d->parting->told = true;
    error_decode(&d->parting->error, r);
    d->over = d->done;
    return reader_done(r) && d->done;
}

static bool deliver_once_started(struct daemon *d, enum message type, struct reader *r)
{
    struct pmi *pmi = d->ranks.wireup.pmi;

    switch (type) {
    case MSG_RELEASE:
        return pmi_release(pmi, r);
    case MSG_FETCH:
        return pmi_fetch(pmi, r);
    case MSG_FETCHED:
        return pmi_fetched(pmi, r);
    case MSG_REPLY:
        return pmi_reply(pmi, r);
    case MSG_SIGNAL:
        ranks_signal(&d->ranks, reader_u8(r));
        return true;
    case MSG_STDIN:
    case MSG_STDIN_ALL:
        reader_take(r, type == MSG_STDIN ? 4 : 0);
        feed_add(&d->ranks.feed, reader_rest(r));
        return true;
    case MSG_SHIP:
        return d->end.stage != STAGE_RUNNING || unpack(&d->unpacker, r);
    case MSG_QUERY:
        return inspect_ranks(&d->ranks, r);
    case MSG_EXAMINE:
        return examine_host(&d->host, r);
    case MSG_PROBE:
        return probe_routes(&d->host, r);
    case MSG_PING:
        check_guard(d);
        return true;
    default:
        return false;
    }
}

static bool deliver(void *ctx, enum message type, struct reader *r)
{
    struct daemon *d = ctx;

    if (type == MSG_SETUP)
        return take_setup(d, r);
    if (type == MSG_SHARE)
        return d->dismissed || take_share(d, r);
    if (type == MSG_BYE)
        return take_bye(d, r);
    if (type == MSG_END) {
        d->dismissed = true;
        end(d, reader_u8(r));
        return true;
    }
    /* Control messages may overtake the setup, and have nothing to act on yet. */
    return !d->started || deliver_once_started(d, type, r);
}

static void take_world(void *ctx, const struct world *world)
{
    struct daemon *d = ctx;

    if (d->started)
        ranks_start(&d->ranks, world);
}

static size_t backlog(void *ctx, enum lane lane)
{
    const struct daemon *d = ctx;

    return lane == LANE_STDIN ? d->ranks.feed.pending.len : 0;
}

static void hand_back(void *ctx, uint32_t first, uint32_t count, uint32_t spent_ms,
                      const struct error *why)
{
    struct daemon *d = ctx;
    struct buf body = {0};

    trace("handing %u hosts back: %s", count, why->cause);
    buf_u32(&body, first);
    buf_u32(&body, first + count);
    buf_u32(&body, spent_ms);
    relay_send(&d->host.relay, MSG_HAND_BACK, &body);
}

static void lost_child(void *ctx, enum loss loss, const struct error *why)
{
    relay_fail(&((struct daemon *)ctx)->host.relay, loss, why);
}

static void lost_parent(void *ctx, const struct error *why)
{
    struct daemon *d = ctx;

    if (!d->parting->told)
        fail(&d->parting->error, "lost node 0: %s", why->cause);
    d->dismissed = true;
    relay_drop_children(&d->host.relay);
    end_unbidden(d, false);
}

static void setup_never_came(void *ctx)
{
    ((struct daemon *)ctx)->over = true;
}

static void signalled(void *ctx, int number)
{
    struct daemon *d = ctx;
    bool orphaned = getppid() != d->guard;
    struct error why;

    if (!signal_asks_to_end(number) || d->done)
        return;
    if (!d->started) {
        d->over = true;
        return;
    }
    if (orphaned)
        fail(&why, "lost %s: its muster-guard was killed", d->host.name);
    else
        fail(&why, "lost %s: its musterd was told to stop, by %s", d->host.name,
             signal_name(number));
    give_up(d, &why, orphaned);
}

static void advance(struct daemon *d)
{
    struct relay *relay = &d->host.relay;

    if (d->started)
        job_end_advance(&d->end);
    node_flush(relay->node);
    if (d->started)
        streams_resume(&d->ranks.streams);
    if (!d->done && d->dismissed && (!d->started || d->end.stage == STAGE_CLEAN) &&
        relay_is_alone(relay) && node_is_drained(relay->node)) {
        d->done = true;
        if (getppid() == d->guard)
            kill(d->guard, SIGCONT);
        relay_send_done(relay);
    }
    /* The parent closes first: to close with its words unread could lose ours. */
    d->over |= d->done && !relay_parent_link(relay);
}

static _Noreturn void serve(struct daemon *d, struct link *link)
{
    static const struct relay_ops ops = {deliver,   take_world, backlog,
                                         hand_back, lost_child, lost_parent};
    struct local_host *host = &d->host;

    host->env = strv_view(environ);
    host->own_apps = d->own ? d->own->apps : NULL;
    d->end.ranks = &d->ranks;
    d->unpacker.host = host;
    d->parting = d->own ? d->own->parting : NEW(struct parting);
    relay_init(&host->relay, host->loop, &ops, d);
    relay_set_parent_take(&host->relay, link);
    loop_on_signal(host->loop, signalled, d);
    timer_start(&d->setup_deadline, host->loop, SETUP_PATIENCE_MS, setup_never_came, d);
    while (advance(d), !d->over)
        loop_turn(host->loop);
    _exit(0);
}

static void start(struct daemon *d, int link_fd)
{
    struct error err;

    d->guard = getpid();
    d->host.scratch = guard_start(link_fd, d->own);
    log_to(NULL, NULL);
    log_set_verbose(false);
    d->host.loop = loop_new(&err);
    if (!d->host.loop)
        _exit(error_print(&err));
}

pid_t daemon_fork_take(struct link *link, const struct own_command *own)
{
    pid_t pid = process_fork(link_fd(link));

    if (pid == 0) {
        struct daemon d = {.own = own};

        start(&d, link_fd(link));
        serve(&d, link);
    }

    int error = errno;
    link_free(link);
    errno = error;
    return pid;
}

void daemon_connect_back(const struct contact *contact)
{
    struct daemon d = {0};
    struct error err;

    start(&d, -1);

    struct link *link = connect_back(d.host.loop, contact, &d.host.facts, &err);
    if (!link)
        _exit(error_print(&err));
    serve(&d, link);
}
