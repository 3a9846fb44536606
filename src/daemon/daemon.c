#include "daemon/daemon.h"

#include <signal.h>
#include <unistd.h>

#include "base/log.h"
#include "base/spawn.h"
#include "base/worker.h"
#include "boot/attach.h"
#include "daemon/guests.h"
#include "daemon/job.h"
#include "daemon/pmi_server.h"
#include "daemon/rank_start.h"
#include "daemon/ranks.h"
#include "daemon/step_signals.h"
#include "doctor/net_probe.h"
#include "link/net.h"
#include "placement/host_set.h"
#include "pmi/pmi.h"
#include "rank/discover.h"

enum { SHARE_PATIENCE_MS = 120000, LEAST_REATTACH_MS = 10000, SLURMS_TERM_MS = 1000 };

enum daemon_phase {
    DAEMON_AWAITING_SHARE, /* the parent has yet to say which hosts this daemon answers for */
    DAEMON_REPORTING,      /* MSG_HOST_UP has yet to be flushed */
    DAEMON_SERVING,
    DAEMON_DONE, /* MSG_DONE has been sent, and the parent has yet to close the link */
    DAEMON_OVER,
};

struct daemon {
    struct local_host host;
    enum daemon_phase phase;
    bool is_launchers_child; /* the launcher has forked this daemon, and they share a Unix socket */
    struct strv names;       /* of this host, and then of the hosts below it */
    struct timer share_deadline;
    struct guests guests;
    struct join_outcome *outcome, unread_outcome;
    callback *pinged;
    void *ping_ctx;

    /* The two reasons to shut down. Both can hold at once. */
    bool dismissed; /* the launcher has said to shut down, or is gone */
    bool leaving;   /* a signal has told this daemon to stop */

    bool removing_early;     /* temporary files are being removed before their jobs have ended */
    bool drop_unread_output; /* the launcher will not wait for a slow reader */
    struct attach_call *reattaching;
    struct error parent_loss;
    struct step_signals step;
    struct timer last_chance; /* for Slurm's SIGTERM to come, once the launcher is gone */
};

static bool is_serving(const struct daemon *d)
{
    return d->phase == DAEMON_REPORTING || d->phase == DAEMON_SERVING;
}

static void send_note(void *ctx, enum log_level level, const char *text)
{
    struct daemon *d = ctx;

    message_send(d->host.tree,
                 &(struct message){MSG_NOTE, .note = {level == LOG_NOTICE, span_of(text)}});
}

static void set_parent_take(struct daemon *d, struct link *link)
{
    d->is_launchers_child = link_is_socket(link) && !net_local_end(link_fd(link), NULL).size;
    overlay_set_parent_take(&d->host.overlay, link);
}

uint16_t daemon_find_port(const struct tree_config *config, uint32_t host)
{
    if (!config->only_first_host_serves)
        return net_free_port(SIDE_PORTS);
    return net_free_port(host == 0 ? PORT_AMONG_HELPERS : 0);
}

static void report_up(struct daemon *d)
{
    struct local_host *host = &d->host;
    struct host_info *info = &host->info;
    struct buf payload = {0};

    info->cpus = 1;
    if (host->config.count_cores)
        discover_cpus(info, "", host->config.hwthreads, host->config.count_places);
    if (host->config.pooled) {
        discover_gpus(info);
        host->own_apps = NULL;
        host->own_config = NULL;
        host->sink = NULL;
    }
    if (host->config.list_interfaces)
        discover_interfaces(&info->interfaces);
    info->link = net_local_end(link_fd(overlay_parent_link(&host->overlay)), NULL);
    if (host->number || !d->is_launchers_child) /* the launcher looks for its own host 0 */
        info->free_port = daemon_find_port(&host->config, host->number);
    for (size_t i = 0; i < info->reached.count; i++)
        trace("reached its parent at %s", address_format(&info->reached.v[i]).text);
    for (size_t i = 0; i < info->unreached.count; i++)
        trace("did not reach its parent at %s", address_format(&info->unreached.v[i]).text);
    host_info_encode(info, &payload);
    message_send(host->tree, &(struct message){MSG_HOST_UP, .payload = buf_span(&payload)});
    buf_fini(&payload);
    node_flush(host->overlay.node); /* the launcher places the ranks while this host gets ready */
}

static bool take_config(struct daemon *d, struct reader r)
{
    struct tree_config *config = &d->host.config;

    if (!tree_config_decode(config, &r))
        return false;
    d->host.files->host_ms = config->host_ms;
    d->outcome->again = config->may_restart;
    if (config->pooled) /* the restarts of single tasks are no attempts of the pool's */
        d->outcome->attempts = 1;
    return true;
}

static bool take_share(struct daemon *d, uint32_t number, struct reader r)
{
    struct local_host *host = &d->host;

    strv_decode(&d->names, &r);
    if (!reader_done(&r))
        return false;
    host->number = number;
    host->name = d->names.v[0];
    d->phase = DAEMON_REPORTING;
    timer_stop(&d->share_deadline);
    log_to(send_note, d);
    log_set_verbose(host->config.verbose);

    uint32_t count = (uint32_t)d->names.count,
             share = node_share_size(count - 1, host->config.fanout);
    overlay_start(&host->overlay, &host->config, &host->info.interfaces, number, count, d->names.v);
    report_up(d);
    for (uint32_t i = 1; i < count; i += share) {
        if (host->config.joined)
            overlay_invite(&host->overlay, number + i, MIN(share, count - i));
        else /* half of the time limit, which leaves the launcher the rest if the login fails */
            overlay_log_in(&host->overlay, number + i, MIN(share, count - i),
                           host->config.launch_ms / 2);
    }
    if (host->config.pooled)
        host->no_input = process_empty_input();
    guests_start(&d->guests, host, d->outcome->joiner, !d->is_launchers_child);
    d->guests.tunnels.is_unlimited = host->config.pooled;
    host->launch_port = (struct launch_port){.tunnels = &d->guests.tunnels, .host = number};
    pmi_server_start(host, ranks_any_stopped, rank_start_locality);
    return true;
}

static void shut_down(struct daemon *d, int number)
{
    d->host.shutting_down = true;
    launches_stop(&d->host.launch_port);
    guests_stop(&d->guests);
    overlay_end(&d->host.overlay);
    jobs_end(&d->host, number);
}

static void removed_early(void *ctx, const struct strv *notices)
{
    ((struct daemon *)ctx)->removing_early = false;
}

/* A batch system that cancels the job may kill the daemon and its guard together during the grace,
 * so temporary files are removed at its start as well as at its end. Shipped files are not, because
 * the ranks may still need them. */
static void remove_files_early(struct daemon *d)
{
    struct local_host *host = &d->host;
    struct strv directories = {0};

    jobs_keep_results(host);
    if (!d->removing_early && !jobs_have_shipped_files(host)) {
        LIST_FOR_EACH (w, &host->worlds, struct host_world, link) {
            if (w->stage < STAGE_REMOVING && w->tmpdir)
                strv_add(&directories, w->tmpdir);
            if (w->stage < STAGE_REMOVING && w->shared_memory)
                strv_add(&directories, w->shared_memory);
        }
    }
    if (directories.count) {
        d->removing_early = true;
        cleanup_start_take(host->loop, &directories, host->name, removed_early, d);
    }
}

static void shut_down_unasked(struct daemon *d, int number)
{
    remove_files_early(d);
    shut_down(d, number);
}

void daemon_take_step_signal(struct daemon *d, int number, bool relayed)
{
    if (d->phase == DAEMON_AWAITING_SHARE && number == SIGTERM)
        d->phase = DAEMON_OVER;
    if (!is_serving(d))
        return;
    step_signals_take(&d->step, &d->host, number, relayed);
    if (number == SIGTERM)
        remove_files_early(d);
    if (number == SIGTERM && !relayed)
        jobs_end(&d->host, SIGTERM); /* the ranks have the signal, so their grace has begun */
}

void daemon_leave(struct daemon *d, const char *what, int number)
{
    struct error why;

    if (d->phase == DAEMON_AWAITING_SHARE)
        d->phase = DAEMON_OVER;
    if (!is_serving(d))
        return;
    d->leaving = true;
    fail(&why, "lost %s: %s", d->host.name, what);
    message_send(d->host.tree, &(struct message){MSG_LEAVING, .error = error_text_of(&why)});
    shut_down_unasked(d, number);
}

static bool deliver(void *ctx, const struct message *m)
{
    struct daemon *d = ctx;
    struct local_host *host = &d->host;

    if (d->phase == DAEMON_OVER) /* a signal came in this same turn */
        return true;
    if (!host->name && m->type != MSG_CONFIG && m->type != MSG_SHARE)
        return false;
    switch (m->type) {
    case MSG_CONFIG:
        return take_config(d, reader_of(m->payload));
    case MSG_SHARE:
        return take_share(d, m->host, reader_of(m->payload));
    case MSG_PING:
        if (d->pinged)
            d->pinged(d->ping_ctx);
        return true;
    case MSG_SUSPEND:
        jobs_signal(host, m->signal);
        return true;
    case MSG_IMPATIENT:
        d->drop_unread_output = true;
        return true;
    case MSG_SHUTDOWN:
        d->dismissed = true;
        overlay_set_patience(&host->overlay, m->shutdown.host_ms);
        shut_down(d, m->shutdown.at_once ? SIGKILL : SIGTERM);
        return true;
    case MSG_BYE:
        d->outcome->again = m->bye.again;
        d->outcome->told = true;
        d->outcome->error = error_from_text(m->bye.verdict);
        overlay_say_goodbye(&host->overlay, m);
        if (d->phase == DAEMON_DONE)
            d->phase = DAEMON_OVER;
        return d->phase == DAEMON_OVER;
    case MSG_RELEASE:
    case MSG_FETCH:
    case MSG_FETCHED:
    case MSG_REPLY:
        return pmi_take(host->pmi, m);
    case MSG_TUNNEL_DOWN:
        guests_take(&d->guests, m);
        return true;
    case MSG_PROBE:
        return net_probe_start(host->loop, host->tree, m->payload);
    case MSG_WORLD:
        if (!jobs_is_check(host, m->world))
            if (!host->config.pooled)
                d->outcome->attempts = node_world(host->overlay.node, m->world)->restart + 1;
        return jobs_take(host, m);
    default:
        return jobs_take(host, m);
    }
}

static size_t backlog(void *ctx, enum lane lane)
{
    return lane == LANE_SHIP ? jobs_ship_backlog(&((struct daemon *)ctx)->host) : 0;
}

static void hand_back(void *ctx, uint32_t first, uint32_t count, uint32_t spent_ms,
                      const struct error *why)
{
    struct daemon *d = ctx;
    struct buf hosts = {0};

    trace("handing %u hosts back: %s", count, why->cause);
    host_set_add(&hosts, first, count);
    message_send(d->host.tree, &(struct message){MSG_HAND_BACK, .hosts = buf_span(&hosts),
                                                 .hand_back = {spent_ms}});
    buf_fini(&hosts);
}

/* Where the work outlives a host, the launcher may have given this one up long ago, as when it was
 * frozen. Other ranks then have the place of ours, which must write nothing more, not even a
 * checkpoint. */
static void end_without_launcher(void *ctx)
{
    struct daemon *d = ctx;

    shut_down_unasked(d, d->host.config.resilient && !d->step.terminated ? SIGKILL : SIGTERM);
}

static void give_up_on_launcher(struct daemon *d)
{
    const struct tree_config *config = &d->host.config;

    if (!d->outcome->told)
        fail(&d->outcome->error, "lost contact with node 0: %s", d->parent_loss.cause);
    d->dismissed = true;
    overlay_drop_children(&d->host.overlay);
    /* Slurm may kill the launcher of a cancelled job just before it signals the steps. The ranks
     * then deserve their grace, and are kept stopped until that is known. */
    if (config->resilient && config->agent_kind == AGENT_SLURM && !config->joined &&
        !d->step.terminated) {
        jobs_signal(&d->host, SIGSTOP);
        timer_start(&d->last_chance, d->host.loop, SLURMS_TERM_MS, end_without_launcher, d);
    } else {
        end_without_launcher(d);
    }
}

static void reattached(void *ctx, struct link *link)
{
    struct daemon *d = ctx;

    attach_call_free(d->reattaching);
    d->reattaching = NULL;
    node_set_detached(d->host.overlay.node, false);
    if (link)
        set_parent_take(d, link);
    else
        give_up_on_launcher(d);
}

static void lost_parent(void *ctx, const struct error *why)
{
    struct daemon *d = ctx;
    struct local_host *host = &d->host;

    d->parent_loss = *why;
    if (!is_serving(d) || !host->config.reattach.port) {
        give_up_on_launcher(d);
        return;
    }
    node_set_detached(host->overlay.node, true);

    /* The launcher may need two host timeouts to find that the parent has gone silent. */
    struct attach_request request = {&host->config.reattach, host->number, (uint32_t)d->names.count,
                                     MAX(2 * (uint64_t)host->config.host_ms, LEAST_REATTACH_MS)};
    d->reattaching = attach_call_new(host->loop, request, reattached, d);
}

static void share_never_came(void *ctx)
{
    ((struct daemon *)ctx)->phase = DAEMON_OVER;
}

struct daemon *daemon_new_take(struct loop *loop, struct link *link, struct host_info *info,
                               struct host_files *files, const struct own_command *own)
{
    static const struct overlay_ops ops = {deliver, backlog, hand_back, lost_parent};
    struct daemon *d = NEW(struct daemon);
    struct local_host *host = &d->host;

    *host = (struct local_host){.loop = loop, .files = files, .info = *info, .no_input = -1};
    host->own_apps = own ? own->apps : NULL;
    host->own_config = own ? own->config : NULL;
    host->sink = own ? own->sink : NULL;
    d->outcome = own ? own->outcome : &d->unread_outcome;
    overlay_init(&host->overlay, loop, &ops, d);
    host->tree = node_sender(host->overlay.node);
    set_parent_take(d, link);
    timer_start(&d->share_deadline, loop, SHARE_PATIENCE_MS, share_never_came, d);
    return d;
}

void daemon_on_ping(struct daemon *d, callback *pinged, void *ctx)
{
    d->pinged = pinged;
    d->ping_ctx = ctx;
}

/* Where the work outlives a host, a daemon that a signal has stopped exits without waiting for the
 * daemons below it. They re-attach to the launcher. */
static bool may_finish(const struct daemon *d)
{
    if (d->reattaching)
        return false;
    if (d->leaving && d->host.config.resilient && !d->dismissed)
        return true;
    /* Messages that the launcher has not acknowledged could still be lost with the parent. */
    return d->dismissed && overlay_is_alone(&d->host.overlay) &&
           (d->leaving || !overlay_parent_link(&d->host.overlay) ||
            node_is_acknowledged(d->host.overlay.node));
}

void daemon_pass_signal(struct daemon *d, int number)
{
    if (is_serving(d))
        message_send(d->host.tree, &(struct message){MSG_SIGNALLED, .signal = (uint8_t)number});
}

/* False while output that this host keeps has yet to be written. */
static bool flush_own_output(struct daemon *d)
{
    struct local_host *host = &d->host;
    bool impatient = d->drop_unread_output || d->leaving ||
                     (!overlay_parent_link(&host->overlay) && !d->reattaching);
    struct error why;

    switch (host->sink ? host->sink->flush(host->sink, impatient, &why) : SINK_IDLE) {
    case SINK_IDLE:
        return true;
    case SINK_BUSY:
        return false;
    case SINK_FAILED:
        break;
    }
    fail_at(&why, "on %s, ", host->name);
    LIST_FOR_EACH (job, &host->jobs, struct host_job, link)
        message_send(host->tree,
                     &(struct message){MSG_FAIL, job->id, .error = error_text_of(&why)});
    return flush_own_output(d);
}

/* Closing a TCP socket with unread data resets the connection, which could discard what this daemon
 * has just sent. So the parent closes first, except on the Unix socket between a launcher and the
 * daemon that it has forked. */
static bool may_close_link(const struct daemon *d)
{
    const struct link *link = overlay_parent_link(&d->host.overlay);

    return !link || (d->is_launchers_child && !link_backlog(link));
}

bool daemon_advance(struct daemon *d)
{
    struct local_host *host = &d->host;
    struct overlay *overlay = &host->overlay;

    if (!d->removing_early)
        jobs_advance(host);

    bool written = flush_own_output(d);
    d->outcome->running = (uint32_t)host->running;
    node_flush(overlay->node);
    if (d->phase == DAEMON_REPORTING) {
        worker_get_ready(host->loop); /* while the launcher places the ranks */
        d->phase = DAEMON_SERVING;
    }
    jobs_tend_streams(host);
    if (d->phase < DAEMON_DONE && written && may_finish(d) && jobs_are_clean(host) &&
        node_is_drained(overlay->node)) {
        d->phase = DAEMON_DONE;
        overlay_send_done(overlay);
    }
    if (d->phase == DAEMON_DONE && may_close_link(d))
        d->phase = DAEMON_OVER;
    return d->phase != DAEMON_OVER;
}

void daemon_free(struct daemon *d)
{
    struct local_host *host = &d->host;

    attach_call_free(d->reattaching);
    jobs_free(host);
    if (host->pmi_server)
        pmi_server_stop(host);
    if (host->no_input >= 0)
        close(host->no_input);
    timer_stop(&d->share_deadline);
    timer_stop(&d->last_chance);
    timer_stop(&d->step.hold);
    overlay_fini(&host->overlay);
    tree_config_fini(&host->config);
    host_info_fini(&host->info);
    strv_fini(&d->names);
    free(d);
}
