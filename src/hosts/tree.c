#include "hosts/tree.h"

#include <signal.h>

#include "base/text.h"
#include "boot/attach.h"
#include "console/progress.h"
#include "placement/host_set.h"

static size_t *count_of(struct tree *t, enum host_state state)
{
    return state == HOST_STARTING    ? &t->starting
           : state == HOST_UP        ? &t->up
           : host_is_detached(state) ? &t->detached
                                     : &t->failed;
}

void tree_set_state(struct tree *t, uint32_t host, enum host_state state)
{
    --*count_of(t, t->states[host]);
    ++*count_of(t, state);
    t->states[host] = state;
    if (t->stage == TREE_LAUNCHING && t->starting == 0)
        t->stage = TREE_UP;
}

static bool take_host_up(struct tree *t, const struct message *m)
{
    struct reader r = reader_of(m->payload);

    if (t->states[m->host] != HOST_STARTING)
        return false;
    tree_release_joiner(t, m->host);
    host_info_fini(&t->info[m->host]);
    host_info_decode(&t->info[m->host], &r);
    if (reader_done(&r))
        tree_set_state(t, m->host, HOST_UP);
    return reader_done(&r);
}

static void take_back(struct tree *t, const struct message *m)
{
    struct host_cursor at = host_set_between(m->hosts, 0, (uint32_t)t->names.count);
    uint32_t patience_ms = t->plan->tree.launch_ms;
    uint32_t spent_ms = MIN(m->hand_back.spent_ms, patience_ms / 2); /* only on the first of them */

    for (uint32_t host; host_set_next(&at, &host); spent_ms = 0) {
        if (t->joiners)
            tree_welcome_joiner(t, host, 1);
        else
            overlay_log_in(&t->overlay, host, 1, patience_ms - spent_ms);
    }
}

/* A batch system signals every host that joined, and the ranks must get that once. */
static bool is_repeated_signal(struct tree *t, uint8_t number)
{
    enum { SAME_SIGNAL_MS = 1000 };
    uint64_t now = loop_now(t->loop);

    if (number == t->last_signal && now - t->last_signal_ms < SAME_SIGNAL_MS)
        return true;
    t->last_signal = number;
    t->last_signal_ms = now;
    return false;
}

static bool deliver(void *ctx, const struct message *m)
{
    struct tree *t = ctx;
    bool own = m->host == NO_HOST &&
               (m->type == MSG_LOST || m->type == MSG_FAIL || m->type == MSG_DESERTED);

    if (!own && m->host >= t->names.count)
        return false;
    if (m->type == MSG_HOST_UP)
        return take_host_up(t, m);
    if (m->type == MSG_INVITE) {
        tree_invite_joiners(t, m);
        return true;
    }
    if (m->type == MSG_HAND_BACK) {
        take_back(t, m);
        return true;
    }
    if (m->type == MSG_SIGNALLED && is_repeated_signal(t, m->signal))
        return true;
    if (m->type == MSG_LEAVING)
        tree_set_state(t, m->host, HOST_LEAVING);
    return m->type == MSG_LOST ? tree_take_loss(t, m) : t->ops->deliver(t->ctx, m);
}

static size_t backlog(void *ctx, enum lane lane)
{
    const struct tree *t = ctx;

    return t->ops->backlog(t->ctx, lane);
}

static void unreached(void *ctx, uint32_t first, uint32_t count, uint32_t spent_ms,
                      const struct error *why)
{
    struct tree *t = ctx;

    tree_set_state(t, first, HOST_UNREACHED);

    bool go_on = t->ops->unreached(t->ctx, first, why);
    for (uint32_t host = first + 1; host < first + count; host++) {
        if (go_on)
            overlay_log_in(&t->overlay, host, 1, t->plan->tree.launch_ms);
        else
            tree_set_state(t, host, HOST_UNREACHED);
    }
}

void tree_make_root(struct tree *t)
{
    const struct hosts *hosts = &t->plan->hosts;
    struct buf config = {0};

    for (size_t host = 0; host < hosts->count; host++)
        strv_add(&t->names, hosts->v[host].name);
    t->info = xcalloc(hosts->count, sizeof *t->info);
    t->states = xcalloc(hosts->count, sizeof *t->states);
    t->lost_above = xcalloc(hosts->count, sizeof *t->lost_above);
    t->starting = hosts->count;
    t->stage = TREE_LAUNCHING;
    if (t->plan->tree.resilient && daemons_form_levels(&t->starter))
        tree_allow_reattachment(t);
    tree_config_encode(&t->plan->tree, &config);
    node_make_root(t->overlay.node, (uint32_t)hosts->count, buf_span(&config));
    overlay_start(&t->overlay, &t->plan->tree, &t->starter.interfaces, 0, (uint32_t)hosts->count,
                  t->names.v);
    buf_fini(&config);
}

struct tree *tree_new(struct loop *loop, struct plan *plan, struct tree_access access,
                      const struct tree_ops *ops, void *ctx)
{
    static const struct overlay_ops overlay_ops = {deliver, backlog, unreached};
    struct tree *t = NEW(struct tree);

    *t = (struct tree){loop, plan, access,
                       ops,  ctx,  .starter = {&t->overlay, plan, access.credentials}};
    overlay_init(&t->overlay, loop, &overlay_ops, t);
    if (access.join_server) {
        tree_open_to_joiners(t);
    } else {
        tree_make_root(t);
        start_all_daemons(&t->starter);
    }
    return t;
}

void tree_free(struct tree *t)
{
    timer_stop(&t->deadline);
    timer_stop(&t->settle);
    timer_stop(&t->reattach_deadline);
    attach_server_free(t->reattach_server);
    attach_contact_fini(&t->plan->tree.reattach);
    for (size_t i = 0; t->joiners && i + 1 < t->names.count; i++) {
        link_free(t->joiners[i].link);
        free(t->joiners[i].name);
    }
    free(t->joiners);
    daemon_starter_fini(&t->starter);
    overlay_fini(&t->overlay);
    for (size_t host = 0; host < t->names.count; host++)
        host_info_fini(&t->info[host]);
    free(t->info);
    free(t->states);
    free(t->lost_above);
    strv_fini(&t->names);
    free(t);
}

void tree_restore(struct tree *t)
{
    struct join_server *server = t->access.join_server;

    if (!t->failed || t->stage >= TREE_ENDING)
        return;
    for (uint32_t host = 0; host < t->names.count; host++) {
        if (t->states[host] < HOST_ABSENT || t->states[host] == HOST_LEAVING)
            continue;
        if (server && host > 0) {
            tree_replace_joiner(t, host);
        } else {
            tree_set_state(t, host, HOST_STARTING);
            start_one_daemon(&t->starter, host);
        }
    }
}

void tree_grow(struct tree *t)
{
    const struct hosts *hosts = &t->plan->hosts;
    uint32_t first = (uint32_t)t->names.count;

    t->info = xrealloc(t->info, hosts->count * sizeof *t->info);
    t->states = xrealloc(t->states, hosts->count * sizeof *t->states);
    t->lost_above = xrealloc(t->lost_above, hosts->count * sizeof *t->lost_above);
    for (uint32_t host = first; host < hosts->count; host++) {
        strv_add(&t->names, hosts->v[host].name);
        t->info[host] = (struct host_info){0};
        t->states[host] = HOST_STARTING;
        t->starting++;
    }
    overlay_grow(&t->overlay, (uint32_t)hosts->count, t->names.v);
    for (uint32_t host = first; host < hosts->count; host++) {
        if (t->joiners)
            tree_welcome_joiner(t, host, 1);
        else
            start_one_daemon(&t->starter, host);
    }
}

void tree_advance(struct tree *t)
{
    if (t->stage == TREE_JOINING)
        tree_gather_joiners(t);
    node_flush(t->overlay.node);
    if (t->stage == TREE_ENDING && overlay_is_alone(&t->overlay) && !t->detached &&
        t->starter.guards.count == 0) {
        t->stage = TREE_OVER;
        timer_stop(&t->deadline);
    }
}

void tree_send(struct tree *t, const struct message *m)
{
    if (t->names.count)
        node_send(t->overlay.node, m);
}

static void send_to_all(struct tree *t, struct message m)
{
    struct buf hosts = {0};

    host_set_add(&hosts, 0, (uint32_t)t->names.count);
    m.hosts = buf_span(&hosts);
    tree_send(t, &m);
    buf_fini(&hosts);
}

bool tree_is_congested(const struct tree *t, enum lane lane)
{
    return node_is_congested(t->overlay.node, lane);
}

void tree_hosts_up(const struct tree *t, struct buf *hosts)
{
    for (uint32_t host = 0; host < t->names.count; host++)
        host_set_add(hosts, host, t->states[host] == HOST_UP);
}

void tree_suspend(struct tree *t, bool suspended)
{
    t->was_suspended = true;
    send_to_all(t, (struct message){MSG_SUSPEND, .signal = suspended ? SIGSTOP : SIGCONT});
    node_flush(t->overlay.node);
}

static void stop_waiting(void *ctx)
{
    struct tree *t = ctx;

    overlay_lose_children(&t->overlay, "it did not finish in time");
    tree_give_up_on_detached(t);
    daemon_starter_forget_guards(&t->starter);
}

void tree_end(struct tree *t, enum tree_end how)
{
    uint32_t host_ms = how != END_PATIENTLY && !t->plan->tree.host_ms ? FINAL_WAIT_MS : 0;

    if (t->stage == TREE_OVER)
        return;
    if (t->stage != TREE_ENDING)
        timer_stop(&t->deadline);
    t->stage = TREE_ENDING;
    daemon_starter_cancel(&t->starter);
    overlay_set_patience(&t->overlay, host_ms);
    t->shutdown = (struct msg_shutdown){how == END_AT_ONCE, host_ms};
    send_to_all(t, (struct message){MSG_SHUTDOWN, .shutdown = t->shutdown});
    if (how == END_AT_ONCE && !timer_running(&t->deadline))
        timer_start(&t->deadline, t->loop, FINAL_WAIT_MS, stop_waiting, t);
}

void tree_say_goodbye(struct tree *t, const struct error *verdict, bool again)
{
    overlay_say_goodbye(&t->overlay,
                        &(struct message){MSG_BYE, .bye = {again, error_text_of(verdict)}});
    if (t->access.join_server)
        tree_dismiss_joiners(t, verdict, again);
}

static bool is_missing(const void *ctx, uint32_t host)
{
    enum host_state state = ((const struct tree *)ctx)->states[host];

    return state != HOST_UP && state != HOST_ABSENT;
}

void tree_describe_missing(const struct tree *t, struct buf *out)
{
    const struct options *o = t->plan->options;
    size_t missing = o->least_nodes - MIN(t->names.count - t->failed, o->least_nodes);

    if (t->stage == TREE_JOINING)
        join_server_describe_missing(t->access.join_server, o->least_nodes, out);
    else if (t->joiners && missing && o->least_nodes < t->names.count) /* any host will do */
        buf_printf(out, "%zu more host%s to join", missing, plural(missing));
    else
        progress_name_hosts(&t->plan->hosts, is_missing, t, out);
}
