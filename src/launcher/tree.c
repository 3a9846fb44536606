#include "launcher/tree.h"

#include <signal.h>

#include "boot/reattach.h"
#include "job/host_set.h"
#include "launcher/progress.h"

enum { JOIN_SETTLE_MS = 3000 }; /* for more hosts to join, once there are enough */

static bool is_detached(enum host_state state)
{
    return state == HOST_DETACHED || state == HOST_DETACHED_EARLY;
}

static size_t *count_of(struct tree *t, enum host_state state)
{
    return state == HOST_STARTING ? &t->starting
           : state == HOST_UP     ? &t->up
           : is_detached(state)   ? &t->detached
                                  : &t->failed;
}

static void set_state(struct tree *t, uint32_t host, enum host_state state)
{
    --*count_of(t, t->states[host]);
    ++*count_of(t, state);
    t->states[host] = state;
    if (t->stage == TREE_LAUNCHING && t->starting == 0)
        t->stage = TREE_UP;
}

static bool deliver_loss(struct tree *t, struct span hosts, enum loss loss, const struct error *why)
{
    struct host_cursor at = host_set_all(hosts);
    uint32_t first = NO_HOST;

    for (uint32_t host; host_set_next(&at, &host); first = MIN(first, host))
        set_state(t, host, HOST_LOST);
    return !hosts.len ||
           t->ops->deliver(t->ctx,
                           &(struct message){MSG_LOST, .host = NO_HOST, hosts,
                                             .lost = {(uint8_t)loss, error_text_of(why), first}});
}

static void give_up_on_detached(void *ctx)
{
    struct tree *t = ctx;
    struct buf hosts = {0};
    struct error why = t->reattach_loss;
    uint32_t first = NO_HOST;

    for (uint32_t host = (uint32_t)t->names.count; host--;)
        first = is_detached(t->states[host]) ? host : first;
    for (uint32_t host = first; host < t->names.count; host++)
        host_set_add(&hosts, host, is_detached(t->states[host]));
    if (hosts.len)
        fail_at(&why, "lost %s, which did not find its way back after muster ", t->names.v[first]);
    deliver_loss(t, buf_span(&hosts), LOSS_CUT_OFF, &why);
    buf_fini(&hosts);
}

/* The hosts below a lost one are lost too, or else get a time to re-attach. Below a frozen daemon
 * they notice nothing until its guard has killed it. */
static bool take_loss(struct tree *t, const struct message *m)
{
    struct host_cursor at = host_set_between(m->hosts, 0, (uint32_t)t->names.count);
    struct error why = error_from_text(m->lost.why);
    enum loss loss = m->lost.loss;
    size_t detached = t->detached;
    struct buf lost = {0};

    for (uint32_t host; host_set_next(&at, &host);) {
        if (host != m->lost.first && t->reattach_server && t->states[host] <= HOST_UP) {
            set_state(t, host, t->states[host] == HOST_UP ? HOST_DETACHED : HOST_DETACHED_EARLY);
            t->lost_above[host] = m->lost.first;
        } else {
            loss = host != m->lost.first && t->states[host] != HOST_STARTING ? LOSS_CUT_OFF : loss;
            host_set_add(&lost, host, 1);
        }
    }
    if (t->detached > detached) {
        uint64_t now = loop_now(t->loop),
                 ms =
                     2 * REATTACH_CALL_MS + (m->lost.loss == LOSS_CUT_OFF ? t->overlay.host_ms : 0);

        t->reattach_loss = why;
        t->reattach_due_ms = MAX(detached ? t->reattach_due_ms : 0, now + ms);
        timer_start(&t->reattach_deadline, t->loop, t->reattach_due_ms - now, give_up_on_detached,
                    t);
    }

    bool valid = deliver_loss(t, buf_span(&lost), loss, &why);
    buf_fini(&lost);
    return valid;
}

static enum verdict judge_reattachment(void *ctx, uint32_t host)
{
    const struct tree *t = ctx;

    if (host >= t->names.count || t->stage == TREE_OVER)
        return VERDICT_REFUSED;
    return is_detached(t->states[host]) ? VERDICT_WELCOME
           : t->states[host] <= HOST_UP ? VERDICT_LATER
                                        : VERDICT_REFUSED;
}

/* It may have lost some of the hosts below it meanwhile, and will say so. */
static void reattach(void *ctx, uint32_t first, uint32_t count, struct link *link)
{
    struct tree *t = ctx;
    struct buf hosts = {0};

    count = MAX(MIN(count, (uint32_t)t->names.count - first), 1);
    for (uint32_t host = first; host < first + count; host++) {
        if (is_detached(t->states[host]) && t->lost_above[host] == t->lost_above[first]) {
            host_set_add(&hosts, host, 1);
            set_state(t, host, t->states[host] == HOST_DETACHED ? HOST_UP : HOST_STARTING);
        }
    }
    overlay_readopt_take(&t->overlay, first, count, buf_span(&hosts), link);
    t->ops->deliver(t->ctx, &(struct message){MSG_REATTACHED, .host = first, buf_span(&hosts)});
    if (t->stage == TREE_ENDING)
        tree_send(
            t, &(struct message){MSG_SHUTDOWN, .hosts = buf_span(&hosts), .shutdown = t->shutdown});
    buf_fini(&hosts);
}

static bool take_host_up(struct tree *t, const struct message *m)
{
    struct reader r = reader_of(m->payload);

    if (t->states[m->host] != HOST_STARTING)
        return false;
    host_info_fini(&t->info[m->host]);
    host_info_decode(&t->info[m->host], &r);
    if (reader_done(&r))
        set_state(t, m->host, HOST_UP);
    return reader_done(&r);
}

static void take_back(struct tree *t, const struct message *m)
{
    struct host_cursor at = host_set_between(m->hosts, 0, (uint32_t)t->names.count);
    uint32_t patience_ms = t->plan->tree.launch_ms;
    uint32_t spent_ms = MIN(m->hand_back.spent_ms, patience_ms / 2); /* only on the first of them */

    for (uint32_t host; host_set_next(&at, &host); spent_ms = 0)
        overlay_log_in(&t->overlay, host, 1, patience_ms - spent_ms);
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
    if (m->type == MSG_HAND_BACK) {
        take_back(t, m);
        return true;
    }
    if (m->type == MSG_LEAVING)
        set_state(t, m->host, HOST_LEAVING);
    return m->type == MSG_LOST ? take_loss(t, m) : t->ops->deliver(t->ctx, m);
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

    set_state(t, first, HOST_UNREACHED);

    bool go_on = t->ops->unreached(t->ctx, first, why);
    for (uint32_t host = first + 1; host < first + count; host++) {
        if (go_on)
            overlay_log_in(&t->overlay, host, 1, t->plan->tree.launch_ms);
        else
            set_state(t, host, HOST_UNREACHED);
    }
}

static void make_root(struct tree *t)
{
    static const struct reattach_server_ops reattach_ops = {judge_reattachment, reattach};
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
        t->reattach_server =
            reattach_server_new(t->loop, &t->plan->tree, daemon_starter_interfaces(&t->starter),
                                hosts->count, &reattach_ops, t);
    tree_config_encode(&t->plan->tree, &config);
    node_make_root(t->overlay.node, (uint32_t)hosts->count, buf_span(&config));
    overlay_start(&t->overlay, &t->plan->tree, &t->starter.interfaces, 0, (uint32_t)hosts->count,
                  t->names.v);
    buf_fini(&config);
}

static void adopt_joiners(struct tree *t)
{
    uint32_t count = t->plan->options->nodes - 1;

    t->joiners = xcalloc(count, sizeof *t->joiners);
    timer_stop(&t->deadline);
    join_server_close(t->access.join_server, t->joiners);
    for (uint32_t i = 0; i < count; i++)
        if (!t->joiners[i].link)
            t->joiners[i] = (struct joiner){xstrdup(""), 1};
    plan_add_joiners(t->plan, t->joiners, count);
    make_root(t);
    t->overlay.keep_finished = true;
    start_local_daemon(&t->starter, 0);
    for (uint32_t i = 0; i < count; i++) {
        if (t->joiners[i].link)
            overlay_arrivals.arrived(&t->overlay, i + 1, t->joiners[i].link);
        else
            set_state(t, i + 1, HOST_ABSENT);
        t->joiners[i].link = NULL;
    }
}

void tree_report_late_joiners(struct tree *t)
{
    struct buf missing = {0};
    struct error why;

    tree_describe_missing(t, &missing);
    fail(&why, "gave up after %g s of waiting for %s", t->plan->tree.launch_ms / 1000.0,
         buf_string(&missing));
    hint(&why, "--launch-timeout changes the limit");
    t->ops->unreached(t->ctx, NO_HOST, &why);
    buf_fini(&missing);
}

static void joiners_are_late(void *ctx)
{
    tree_report_late_joiners(ctx);
}

struct tree *tree_new(struct loop *loop, struct plan *plan, struct tree_access access,
                      const struct tree_ops *ops, void *ctx)
{
    static const struct overlay_ops overlay_ops = {deliver, backlog, unreached};
    const struct options *o = plan->options;
    struct tree *t = NEW(struct tree);

    *t = (struct tree){loop, plan, access,
                       ops,  ctx,  .starter = {&t->overlay, plan, access.credentials}};
    overlay_init(&t->overlay, loop, &overlay_ops, t);
    if (!access.join_server) {
        make_root(t);
        start_all_daemons(&t->starter);
        return t;
    }
    join_server_open(access.join_server, o->elastic || o->spares ? LATE_SPARE
                                         : o->restarts           ? LATE_WAIT
                                                                 : LATE_REFUSED);
    if (plan->tree.launch_ms)
        timer_start(&t->deadline, loop, plan->tree.launch_ms, joiners_are_late, t);
    return t;
}

void tree_free(struct tree *t)
{
    timer_stop(&t->deadline);
    timer_stop(&t->settle);
    timer_stop(&t->reattach_deadline);
    reattach_server_free(t->reattach_server);
    addresses_fini(&t->plan->tree.reattach.addresses);
    for (size_t i = 0; t->joiners && i + 1 < t->names.count; i++)
        free(t->joiners[i].name);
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

static bool enough_have_joined(struct tree *t)
{
    const struct options *o = t->plan->options;
    size_t here = 1 + join_server_waiting(t->access.join_server);

    if (here < o->least_nodes)
        t->settling = false;
    if (here >= o->nodes || here < o->least_nodes)
        return here >= o->nodes;
    if (!t->settling)
        timer_start(&t->settle, t->loop, JOIN_SETTLE_MS, NULL, NULL);
    t->settling = true;
    return !timer_running(&t->settle);
}

static void adopt_late_joiner(struct tree *t, uint32_t host)
{
    struct joiner joiner, *place = &t->joiners[host - 1];

    if (!join_server_take(t->access.join_server, host, &joiner))
        return;
    free(place->name);
    *place = (struct joiner){joiner.name, joiner.slots};
    plan_add_joiners(t->plan, t->joiners, t->names.count - 1);
    for (size_t each = 0; each < t->names.count; each++)
        xreplace(&t->names.v[each], t->plan->hosts.v[each].name);
    set_state(t, host, HOST_STARTING);
    overlay_arrivals.arrived(&t->overlay, host, joiner.link);
}

void tree_restore(struct tree *t)
{
    struct join_server *server = t->access.join_server;

    if (!t->failed || t->stage >= TREE_ENDING ||
        (server && !join_server_waiting(server) && t->states[0] <= HOST_UP))
        return;
    for (uint32_t host = 0; host < t->names.count; host++) {
        if (t->states[host] < HOST_ABSENT || t->states[host] == HOST_LEAVING)
            continue;
        if (server && host > 0) {
            adopt_late_joiner(t, host);
        } else {
            set_state(t, host, HOST_STARTING);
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
    for (uint32_t host = first; host < hosts->count; host++)
        start_one_daemon(&t->starter, host);
}

void tree_advance(struct tree *t)
{
    if (t->stage == TREE_JOINING && enough_have_joined(t))
        adopt_joiners(t);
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
    send_to_all(t, (struct message){MSG_SUSPEND, .signal = suspended ? SIGSTOP : SIGCONT});
    node_flush(t->overlay.node);
}

static void stop_waiting(void *ctx)
{
    struct tree *t = ctx;

    overlay_lose_children(&t->overlay, "it did not finish in time");
    give_up_on_detached(t);
    daemon_starter_forget_guards(&t->starter);
}

void tree_end(struct tree *t, enum tree_end how)
{
    uint32_t host_ms = how != END_PATIENTLY && !t->plan->tree.host_ms ? LAST_WORD_MS : 0;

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
        timer_start(&t->deadline, t->loop, LAST_WORD_MS, stop_waiting, t);
}

void tree_say_goodbye(struct tree *t, const struct error *verdict, bool again)
{
    overlay_say_goodbye(&t->overlay,
                        &(struct message){MSG_BYE, .bye = {again, error_text_of(verdict)}});
    if (t->access.join_server)
        join_server_dismiss(t->access.join_server, verdict, again);
}

static bool is_missing(const void *ctx, uint32_t host)
{
    return ((const struct tree *)ctx)->states[host] != HOST_UP;
}

void tree_describe_missing(const struct tree *t, struct buf *out)
{
    if (t->stage == TREE_JOINING)
        join_server_describe_missing(t->access.join_server, out);
    else
        progress_name_hosts(&t->plan->hosts, is_missing, t, out);
}
