#include "hosts/losses.h"

#include "base/log.h"
#include "boot/attach.h"
#include "placement/host_set.h"

void losses_fini(struct losses *l)
{
    timer_stop(&l->deadline);
    attach_server_free(l->server);
    free(l->lost_above);
}

static bool report_loss(struct losses *l, struct span hosts, enum loss loss,
                        const struct error *why)
{
    struct host_cursor at = host_set_all(hosts);
    struct msg_lost lost = {
        .loss = (uint8_t)loss, .why = error_text_of(why), .first = NO_HOST, .was_leaving = true};

    for (uint32_t host; host_set_next(&at, &host);) {
        lost.first = MIN(lost.first, host);
        lost.was_leaving &= l->roster->states[host] == HOST_LEAVING;
        roster_set_state(l->roster, host, HOST_LOST);
    }
    return !hosts.len ||
           l->report(l->ctx, &(struct message){
                                 .type = MSG_LOST, .host = NO_HOST, .hosts = hosts, .lost = lost});
}

void losses_give_up_on_detached(struct losses *l)
{
    const struct roster *r = l->roster;
    struct buf hosts = {0};
    struct error why = l->last_loss;
    uint32_t first = NO_HOST;

    for (uint32_t host = roster_size(r); host--;)
        first = host_is_detached(r->states[host]) ? host : first;
    for (uint32_t host = first; host < roster_size(r); host++)
        host_set_add(&hosts, host, host_is_detached(r->states[host]));
    if (hosts.len)
        fail_at(&why, "lost %s, which did not find its way back after muster ", r->names.v[first]);
    report_loss(l, buf_span(&hosts), LOSS_CUT_OFF, &why);
    buf_fini(&hosts);
}

static void out_of_time(void *ctx)
{
    losses_give_up_on_detached(ctx);
}

/* A host that is cut off, or is below a frozen daemon, notices nothing for a whole host timeout, so
 * the deadline allows for that. */
static void await_detached(struct losses *l, bool some_were_awaited)
{
    struct loop *loop = l->overlay->loop;
    uint64_t now = loop_now(loop), ms = 2 * (uint64_t)ATTACH_CALL_MS + l->overlay->host_ms;

    l->due_ms = MAX(some_were_awaited ? l->due_ms : 0, now + ms);
    timer_start(&l->deadline, loop, l->due_ms - now, out_of_time, l);
}

bool losses_take(struct losses *l, const struct message *m)
{
    struct roster *r = l->roster;
    struct host_cursor at = host_set_between(m->hosts, 0, roster_size(r));
    struct error why = error_from_text(m->lost.why);
    enum loss loss = m->lost.loss;
    size_t detached = r->detached;
    struct buf lost = {0};

    if (l->server)
        l->lost_above = xrealloc(l->lost_above, roster_size(r) * sizeof *l->lost_above);
    for (uint32_t host; host_set_next(&at, &host);) {
        if (host != m->lost.first && l->server && r->states[host] <= HOST_UP) {
            roster_set_state(r, host,
                             r->states[host] == HOST_UP ? HOST_DETACHED : HOST_DETACHED_EARLY);
            l->lost_above[host] = m->lost.first;
        } else {
            loss = host != m->lost.first && r->states[host] != HOST_STARTING ? LOSS_CUT_OFF : loss;
            host_set_add(&lost, host, 1);
        }
    }
    if (r->detached > detached) {
        l->last_loss = why;
        await_detached(l, detached > 0);
    }

    bool valid = report_loss(l, buf_span(&lost), loss, &why);
    buf_fini(&lost);
    return valid;
}

static enum admission judge_reattachment(void *ctx, uint32_t host)
{
    const struct losses *l = ctx;

    if (host >= roster_size(l->roster) || l->closed)
        return ADMISSION_REFUSED;
    return host_is_detached(l->roster->states[host]) ? ADMISSION_WELCOME
           : l->roster->states[host] <= HOST_UP      ? ADMISSION_LATER
                                                     : ADMISSION_REFUSED;
}

/* FIRST brings back the hosts below it. If it has lost some of them meanwhile, it will say so. */
static void reattach(void *ctx, uint32_t first, uint32_t count, struct link *link)
{
    struct losses *l = ctx;
    struct roster *r = l->roster;
    struct buf hosts = {0};

    count = MAX(MIN(count, roster_size(r) - first), 1);
    for (uint32_t host = first; host < first + count; host++) {
        if (host_is_detached(r->states[host]) && l->lost_above[host] == l->lost_above[first]) {
            host_set_add(&hosts, host, 1);
            roster_set_state(r, host, r->states[host] == HOST_DETACHED ? HOST_UP : HOST_STARTING);
        }
    }
    overlay_readopt_take(l->overlay, first, count, buf_span(&hosts), link);
    l->report(l->ctx,
              &(struct message){.type = MSG_REATTACHED, .host = first, .hosts = buf_span(&hosts)});
    buf_fini(&hosts);
}

void losses_allow_reattachment(struct losses *l, struct tree_config *config,
                               const struct interfaces *interfaces)
{
    static const struct attach_server_ops ops = {.judge = judge_reattachment, .arrived = reattach};

    l->server = attach_server_new(l->overlay->loop, config, interfaces, roster_size(l->roster),
                                  &config->reattach, &ops, l);
    if (!l->server)
        trace("no port is free for re-attachment, so hosts will be lost with their parents");
}
