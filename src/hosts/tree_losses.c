/* The part of the tree that deals with lost hosts, and takes back those that were below them. */
#include <signal.h>

#include "base/log.h"
#include "boot/attach.h"
#include "hosts/tree.h"
#include "placement/host_set.h"

static bool deliver_loss(struct tree *t, struct span hosts, enum loss loss, const struct error *why)
{
    struct host_cursor at = host_set_all(hosts);
    uint32_t first = NO_HOST;
    bool was_leaving = true;

    for (uint32_t host; host_set_next(&at, &host); first = MIN(first, host)) {
        was_leaving &= t->states[host] == HOST_LEAVING;
        tree_set_state(t, host, HOST_LOST);
    }
    return !hosts.len ||
           t->ops->deliver(t->ctx, &(struct message){MSG_LOST, .host = NO_HOST, hosts,
                                                     .lost = {(uint8_t)loss, error_text_of(why),
                                                              first, was_leaving}});
}

void tree_give_up_on_detached(struct tree *t)
{
    struct buf hosts = {0};
    struct error why = t->reattach_loss;
    uint32_t first = NO_HOST;

    for (uint32_t host = (uint32_t)t->names.count; host--;)
        first = host_is_detached(t->states[host]) ? host : first;
    for (uint32_t host = first; host < t->names.count; host++)
        host_set_add(&hosts, host, host_is_detached(t->states[host]));
    if (hosts.len)
        fail_at(&why, "lost %s, which did not find its way back after muster ", t->names.v[first]);
    deliver_loss(t, buf_span(&hosts), LOSS_CUT_OFF, &why);
    buf_fini(&hosts);
}

static void out_of_time(void *ctx)
{
    tree_give_up_on_detached(ctx);
}

/* The hosts below a lost one are lost too, or else get a time to re-attach. One that is cut off, or
 * is below a frozen daemon, notices nothing for a whole host timeout. */
bool tree_take_loss(struct tree *t, const struct message *m)
{
    struct host_cursor at = host_set_between(m->hosts, 0, (uint32_t)t->names.count);
    struct error why = error_from_text(m->lost.why);
    enum loss loss = m->lost.loss;
    size_t detached = t->detached;
    struct buf lost = {0};

    for (uint32_t host; host_set_next(&at, &host);) {
        if (host != m->lost.first && t->reattach_server && t->states[host] <= HOST_UP) {
            tree_set_state(t, host,
                           t->states[host] == HOST_UP ? HOST_DETACHED : HOST_DETACHED_EARLY);
            t->lost_above[host] = m->lost.first;
        } else {
            loss = host != m->lost.first && t->states[host] != HOST_STARTING ? LOSS_CUT_OFF : loss;
            host_set_add(&lost, host, 1);
        }
    }
    if (t->detached > detached) {
        uint64_t now = loop_now(t->loop), ms = 2 * (uint64_t)ATTACH_CALL_MS + t->overlay.host_ms;

        t->reattach_loss = why;
        t->reattach_due_ms = MAX(detached ? t->reattach_due_ms : 0, now + ms);
        timer_start(&t->reattach_deadline, t->loop, t->reattach_due_ms - now, out_of_time, t);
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
    return host_is_detached(t->states[host]) ? VERDICT_WELCOME
           : t->states[host] <= HOST_UP      ? VERDICT_LATER
                                             : VERDICT_REFUSED;
}

/* It may have lost some of the hosts below it meanwhile, and will say so. */
static void reattach(void *ctx, uint32_t first, uint32_t count, struct link *link)
{
    struct tree *t = ctx;
    struct buf hosts = {0};

    count = MAX(MIN(count, (uint32_t)t->names.count - first), 1);
    for (uint32_t host = first; host < first + count; host++) {
        if (host_is_detached(t->states[host]) && t->lost_above[host] == t->lost_above[first]) {
            host_set_add(&hosts, host, 1);
            tree_set_state(t, host, t->states[host] == HOST_DETACHED ? HOST_UP : HOST_STARTING);
        }
    }
    overlay_readopt_take(&t->overlay, first, count, buf_span(&hosts), link);
    t->ops->deliver(t->ctx, &(struct message){MSG_REATTACHED, .host = first, buf_span(&hosts)});
    if (t->was_suspended)
        tree_send(t, &(struct message){MSG_SUSPEND, .hosts = buf_span(&hosts), .signal = SIGCONT});
    if (t->stage == TREE_ENDING)
        tree_send(
            t, &(struct message){MSG_SHUTDOWN, .hosts = buf_span(&hosts), .shutdown = t->shutdown});
    buf_fini(&hosts);
}

void tree_allow_reattachment(struct tree *t)
{
    static const struct attach_server_ops ops = {judge_reattachment, reattach};
    struct tree_config *config = &t->plan->tree;

    t->reattach_server = attach_server_new(t->loop, config, daemon_starter_interfaces(&t->starter),
                                           t->names.count, &config->reattach, &ops, t);
    if (!t->reattach_server)
        trace("no port is free for re-attachment, so hosts will be lost with their parents");
}
