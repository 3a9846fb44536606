#include "hosts/fleet.h"

#include <signal.h>

#include "boot/attach.h"
#include "console/progress.h"
#include "placement/host_set.h"

static const struct source_ops *source_ops(const struct fleet *f)
{
    return f->source.access.source;
}

static void start_daemon(struct fleet *f, uint32_t host)
{
    source_ops(f)->start(&f->source, host, f->plan->tree.launch_ms);
}

static bool take_host_up(struct fleet *f, const struct message *m)
{
    struct host_info *info = &f->roster.info[m->host];
    struct reader r = reader_of(m->payload);

    if (f->roster.states[m->host] != HOST_STARTING)
        return false;
    if (source_ops(f)->note_up)
        source_ops(f)->note_up(&f->source, m->host);
    host_info_fini(info);
    host_info_decode(info, &r);
    if (m->host == 0 && !info->free_port)
        info->free_port = f->local.free_port;
    if (reader_done(&r))
        roster_set_state(&f->roster, m->host, HOST_UP);
    return reader_done(&r);
}

/* A daemon could not start these hosts, so the launcher tries. The time that the daemon has spent
 * counts against only the first of them. */
static void take_back(struct fleet *f, const struct message *m)
{
    struct host_cursor at = host_set_between(m->hosts, 0, roster_size(&f->roster));
    uint32_t patience_ms = f->plan->tree.launch_ms;
    uint32_t spent_ms = MIN(m->hand_back.spent_ms, patience_ms / 2);

    for (uint32_t host; host_set_next(&at, &host); spent_ms = 0)
        source_ops(f)->start(&f->source, host, patience_ms - spent_ms);
}

/* A batch system signals every host that joined, and the ranks must get that signal only once. */
static bool is_repeated_signal(struct fleet *f, uint8_t number)
{
    enum { SAME_SIGNAL_MS = 1000 };
    uint64_t now = loop_now(f->loop);

    if (number == f->last_signal && now - f->last_signal_ms < SAME_SIGNAL_MS)
        return true;
    f->last_signal = number;
    f->last_signal_ms = now;
    return false;
}

static bool deliver(void *ctx, const struct message *m)
{
    struct fleet *f = ctx;
    bool own = m->host == NO_HOST &&
               (m->type == MSG_LOST || m->type == MSG_FAIL || m->type == MSG_DESERTED);

    if (!own && m->host >= roster_size(&f->roster))
        return false;
    switch (m->type) {
    case MSG_HOST_UP:
        return take_host_up(f, m);
    case MSG_INVITE:
        if (source_ops(f)->invite)
            source_ops(f)->invite(&f->source, m);
        return true;
    case MSG_TUNNEL_UP:
        if (f->tunnels.send)
            message_send(f->tunnels, m);
        return true;
    case MSG_HAND_BACK:
        take_back(f, m);
        return true;
    case MSG_LOST:
        return losses_take(&f->losses, m);
    case MSG_STEP_SIGNAL:
        if (f->source.access.step_signalled)
            f->source.access.step_signalled(f->source.access.step_ctx, m->signal);
        return true;
    case MSG_SIGNALLED:
        return is_repeated_signal(f, m->signal) || f->ops->deliver(f->ctx, m);
    case MSG_LEAVING:
        roster_set_state(&f->roster, m->host, HOST_LEAVING);
        return f->ops->deliver(f->ctx, m);
    default:
        return f->ops->deliver(f->ctx, m);
    }
}

/* Hosts that re-attach may have missed the fleet's own orders, too. */
static bool report_loss_or_return(void *ctx, const struct message *m)
{
    struct fleet *f = ctx;
    bool valid = f->ops->deliver(f->ctx, m);

    if (f->tunnels.send)
        message_send(f->tunnels, m);
    if (m->type == MSG_REATTACHED && f->was_suspended)
        fleet_send(f, &(struct message){.type = MSG_SUSPEND, .hosts = m->hosts, .signal = SIGCONT});
    if (m->type == MSG_REATTACHED && f->stage == FLEET_ENDING)
        fleet_send(
            f, &(struct message){.type = MSG_SHUTDOWN, .hosts = m->hosts, .shutdown = f->shutdown});
    return valid;
}

static size_t backlog(void *ctx, enum lane lane)
{
    const struct fleet *f = ctx;

    return f->ops->backlog(f->ctx, lane);
}

static void unreached(void *ctx, uint32_t first, uint32_t count, uint32_t spent_ms,
                      const struct error *why)
{
    struct fleet *f = ctx;

    roster_set_state(&f->roster, first, HOST_UNREACHED);

    bool go_on = f->ops->unreached(f->ctx, first, why);
    for (uint32_t host = first + 1; host < first + count; host++) {
        if (go_on)
            start_daemon(f, host);
        else
            roster_set_state(&f->roster, host, HOST_UNREACHED);
    }
}

void fleet_give_up_waiting(struct fleet *f)
{
    struct buf missing = {0};
    struct error why;

    fleet_describe_missing(f, &missing);
    fail(&why, "gave up after %g s of waiting for %s", f->plan->tree.launch_ms / 1000.0,
         buf_string(&missing));
    hint(&why, "--launch-timeout changes the limit");
    f->ops->unreached(f->ctx, NO_HOST, &why);
    buf_fini(&missing);
}

static void hosts_are_late(void *ctx)
{
    fleet_give_up_waiting(ctx);
}

struct fleet *fleet_new(struct loop *loop, struct plan *plan, struct host_access access,
                        const struct fleet_ops *ops, void *ctx)
{
    static const struct overlay_ops overlay_ops = {
        .deliver = deliver, .backlog = backlog, .unreached = unreached};
    const struct options *o = plan->options;
    struct fleet *f = NEW(struct fleet);

    *f = (struct fleet){.loop = loop, .plan = plan, .ops = ops, .ctx = ctx};
    f->local.overlay = &f->overlay;
    f->losses = (struct losses){
        .roster = &f->roster, .overlay = &f->overlay, .report = report_loss_or_return, .ctx = f};
    f->source = (struct source){.loop = loop,
                                .plan = plan,
                                .access = access,
                                .overlay = &f->overlay,
                                .roster = &f->roster,
                                .local = &f->local,
                                .too_late = hosts_are_late,
                                .ctx = f};
    overlay_init(&f->overlay, loop, &overlay_ops, f);
    access.source->open(&f->source);
    f->most = o->nodes ? MIN(o->nodes, f->source.offered) : f->source.offered;
    f->least = o->nodes ? o->least_nodes : f->most;
    return f;
}

void fleet_free(struct fleet *f)
{
    timer_stop(&f->final_wait);
    losses_fini(&f->losses);
    attach_contact_fini(&f->plan->tree.reattach);
    if (source_ops(f)->close)
        source_ops(f)->close(&f->source);
    launcher_host_fini(&f->local);
    overlay_fini(&f->overlay);
    roster_fini(&f->roster);
    free(f);
}

/* Makes the launcher the root of the tree, once the plan lists the hosts. */
static void launch_daemons(struct fleet *f)
{
    struct tree_config *config = &f->plan->tree;
    uint32_t count = (uint32_t)f->plan->hosts.count;
    struct buf encoded = {0};

    f->stage = FLEET_LAUNCHING;
    roster_extend(&f->roster, &f->plan->hosts);
    if (config->resilient && source_ops(f)->forms_levels(&f->source))
        losses_allow_reattachment(&f->losses, config, launcher_host_interfaces(&f->local));
    tree_config_encode(config, &encoded);
    node_make_root(f->overlay.node, count, buf_span(&encoded));
    overlay_start(&f->overlay, config, &f->local.interfaces, 0, count, f->roster.names.v);
    buf_fini(&encoded);
    source_ops(f)->start_all(&f->source);
}

void fleet_advance(struct fleet *f)
{
    if (f->stage == FLEET_GATHERING &&
        (!source_ops(f)->gather || source_ops(f)->gather(&f->source)))
        launch_daemons(f);
    node_flush(f->overlay.node);
    if (f->stage == FLEET_LAUNCHING && f->roster.starting == 0)
        f->stage = FLEET_UP;
    if (f->stage == FLEET_ENDING && overlay_is_alone(&f->overlay) && !f->roster.detached &&
        f->local.guards.count == 0) {
        f->stage = FLEET_OVER;
        f->losses.closed = true;
        timer_stop(&f->final_wait);
    }
}

bool fleet_hosts_volunteer(const struct fleet *f)
{
    return source_ops(f)->hosts_volunteer;
}

bool fleet_is_short_of_hosts(const struct fleet *f)
{
    bool may_be_replaced = fleet_hosts_volunteer(f) && f->plan->tree.resilient;

    return roster_size(&f->roster) - f->roster.failed < f->least && !may_be_replaced;
}

void fleet_restore(struct fleet *f)
{
    if (!f->roster.failed || f->stage >= FLEET_ENDING)
        return;
    for (uint32_t host = 0; host < roster_size(&f->roster); host++) {
        enum host_state state = f->roster.states[host];

        if (state < HOST_ABSENT || state == HOST_LEAVING ||
            (source_ops(f)->replace && !source_ops(f)->replace(&f->source, host)))
            continue;
        roster_set_state(&f->roster, host, HOST_STARTING);
        start_daemon(f, host);
    }
}

/* Starts daemons on the hosts that the plan has gained. */
static void grow(struct fleet *f)
{
    uint32_t first = roster_size(&f->roster);

    roster_extend(&f->roster, &f->plan->hosts);
    overlay_grow(&f->overlay, roster_size(&f->roster), f->roster.names.v);
    for (uint32_t host = first; host < roster_size(&f->roster); host++)
        start_daemon(f, host);
}

void fleet_add_hosts(struct fleet *f, const struct hosts *hosts)
{
    struct error ignored; /* each name was accepted when it entered HOSTS */

    for (size_t host = f->plan->hosts.count; host < hosts->count; host++)
        hosts_add(&f->plan->hosts, &hosts->v[host], &ignored);
    grow(f);
}

void fleet_add_waiting(struct fleet *f)
{
    if (source_ops(f)->add_waiting && source_ops(f)->add_waiting(&f->source))
        grow(f);
}

void fleet_list_waiting(const struct fleet *f, struct strv *names)
{
    if (source_ops(f)->list_waiting)
        source_ops(f)->list_waiting(&f->source, names);
}

void fleet_send(struct fleet *f, const struct message *m)
{
    if (roster_size(&f->roster))
        node_send(f->overlay.node, m);
}

static void send_to_all(struct fleet *f, struct message m)
{
    struct buf hosts = {0};

    host_set_add(&hosts, 0, roster_size(&f->roster));
    m.hosts = buf_span(&hosts);
    fleet_send(f, &m);
    buf_fini(&hosts);
}

bool fleet_is_congested(const struct fleet *f, enum lane lane)
{
    return node_is_congested(f->overlay.node, lane);
}

void fleet_suspend(struct fleet *f, bool suspended)
{
    f->was_suspended = true;
    send_to_all(f, (struct message){.type = MSG_SUSPEND, .signal = suspended ? SIGSTOP : SIGCONT});
    node_flush(f->overlay.node);
}

void fleet_drop_unread_output(struct fleet *f)
{
    if (fleet_hosts_volunteer(f) && f->stage != FLEET_OVER)
        send_to_all(f, (struct message){.type = MSG_IMPATIENT});
}

static void stop_waiting(void *ctx)
{
    struct fleet *f = ctx;

    overlay_lose_children(&f->overlay, "it did not finish in time");
    losses_give_up_on_detached(&f->losses);
    launcher_host_forget_guards(&f->local);
}

void fleet_end(struct fleet *f, enum fleet_end how)
{
    uint32_t host_ms = how != END_PATIENTLY && !f->plan->tree.host_ms ? FINAL_WAIT_MS : 0;

    if (f->stage == FLEET_OVER)
        return;
    f->stage = FLEET_ENDING;
    if (source_ops(f)->cancel)
        source_ops(f)->cancel(&f->source);
    overlay_end(&f->overlay);
    overlay_set_patience(&f->overlay, host_ms);
    f->shutdown = (struct msg_shutdown){.at_once = how == END_AT_ONCE, .host_ms = host_ms};
    send_to_all(f, (struct message){.type = MSG_SHUTDOWN, .shutdown = f->shutdown});
    if (how == END_AT_ONCE && !timer_running(&f->final_wait))
        timer_start(&f->final_wait, f->loop, FINAL_WAIT_MS, stop_waiting, f);
}

void fleet_say_goodbye(struct fleet *f, const struct error *verdict, bool again)
{
    overlay_say_goodbye(&f->overlay,
                        &(struct message){.type = MSG_BYE, .bye = {again, error_text_of(verdict)}});
    if (source_ops(f)->dismiss)
        source_ops(f)->dismiss(&f->source, verdict, again);
}

static bool is_missing(const void *ctx, uint32_t host)
{
    const struct roster *r = ctx;

    return host >= roster_size(r) || (r->states[host] != HOST_UP && r->states[host] != HOST_ABSENT);
}

void fleet_describe_missing(const struct fleet *f, struct buf *out)
{
    if (!source_ops(f)->describe_missing || !source_ops(f)->describe_missing(&f->source, out))
        progress_name_hosts(&f->plan->hosts, is_missing, &f->roster, out);
}
