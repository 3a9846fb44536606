/* The part of the tree that gives places to hosts that join. Node 0 keeps each one's link until it
 * has been welcomed here, or has come up below another host. */
#include "hosts/tree.h"
#include "placement/host_set.h"

enum { SETTLE_MS = 3000 }; /* for more hosts to join, once there are enough */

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
    struct tree *t = ctx;

    if (t->settling) /* enough have come, unless some leave again */
        timer_start(&t->deadline, t->loop, SETTLE_MS, joiners_are_late, t);
    else
        tree_report_late_joiners(t);
}

void tree_open_to_joiners(struct tree *t)
{
    const struct options *o = t->plan->options;
    bool keeps_spares = o->elastic || o->spares || t->plan->tree.pooled;

    join_server_open(t->access.join_server, keeps_spares  ? LATE_SPARE
                                            : o->restarts ? LATE_WAIT
                                                          : LATE_REFUSED);
    if (t->plan->tree.launch_ms)
        timer_start(&t->deadline, t->loop, t->plan->tree.launch_ms, joiners_are_late, t);
}

/* A host comes back only once it has ended its ranks, and no new rank may meet those. */
static uint64_t settle_ms(const struct tree *t, size_t here)
{
    const struct options *o = t->plan->options;

    if (join_server_misses_earlier_hosts(t->access.join_server))
        return SETTLE_MS + (uint64_t)o->grace_ms;
    return here < o->nodes ? SETTLE_MS : 0;
}

static bool enough_have_joined(struct tree *t)
{
    size_t here = 1 + join_server_waiting(t->access.join_server);
    uint64_t now = loop_now(t->loop);

    if (here < t->plan->options->least_nodes) {
        t->settling = false;
        return false;
    }
    if (!t->settling)
        t->enough_since_ms = now;
    t->settling = true;

    uint64_t due_ms = t->enough_since_ms + settle_ms(t, here);
    if (now < due_ms)
        timer_start(&t->settle, t->loop, due_ms - now, NULL, NULL);
    return now >= due_ms;
}

static struct link *take_link(struct tree *t, uint32_t host)
{
    struct link *link = t->joiners[host - 1].link;

    t->joiners[host - 1].link = NULL;
    return link;
}

static bool has_link(const struct tree *t, uint32_t host)
{
    return t->joiners && host > 0 && t->joiners[host - 1].link;
}

void tree_welcome_joiner(struct tree *t, uint32_t host, uint32_t count)
{
    if (t->stage >= TREE_ENDING || !has_link(t, host))
        return;

    struct link *link = take_link(t, host);
    verdict_send(link, VERDICT_WELCOME, NULL);
    overlay_adopt_take(&t->overlay, host, count, link);
}

void tree_invite_joiners(struct tree *t, const struct message *m)
{
    struct host_cursor at = host_set_between(m->hosts, 0, (uint32_t)t->names.count);

    for (uint32_t host; host_set_next(&at, &host);)
        if (has_link(t, host))
            verdict_send_invitation(t->joiners[host - 1].link, host, m->payload);
}

void tree_release_joiner(struct tree *t, uint32_t host)
{
    if (has_link(t, host))
        link_free(take_link(t, host));
}

void tree_dismiss_joiners(struct tree *t, const struct error *verdict, bool again)
{
    for (uint32_t host = 0; host < t->names.count; host++)
        if (has_link(t, host))
            verdict_send_last(take_link(t, host), again ? VERDICT_LATER : VERDICT_OVER, verdict);
    join_server_dismiss(t->access.join_server, verdict, again);
}

/* Shares are runs of hosts, so a place that is empty ends one early. */
static void welcome_first_level(struct tree *t)
{
    uint32_t count = (uint32_t)t->names.count;
    uint32_t share =
        daemons_form_levels(&t->starter) ? node_share_size(count - 1, t->plan->tree.fanout) : 1;

    for (uint32_t host = 1, size = 1; host < count; host += size) {
        size = 1;
        if (!has_link(t, host)) {
            tree_set_state(t, host, HOST_ABSENT);
            continue;
        }
        while (size < share && host + size < count && has_link(t, host + size))
            size++;
        tree_welcome_joiner(t, host, size);
    }
}

void tree_gather_joiners(struct tree *t)
{
    uint32_t count = t->plan->options->nodes - 1;

    if (!enough_have_joined(t))
        return;
    t->joiners = xcalloc(count, sizeof *t->joiners);
    timer_stop(&t->deadline);
    timer_stop(&t->settle);
    join_server_close(t->access.join_server, t->joiners);
    for (uint32_t i = 0; i < count; i++)
        if (!t->joiners[i].link)
            t->joiners[i] = (struct joiner){xstrdup(""), 1};
    plan_add_joiners(t->plan, t->joiners, count);
    tree_make_root(t);
    start_local_daemon(&t->starter, 0);
    welcome_first_level(t);
}

static void rename_hosts(struct tree *t, size_t joiners)
{
    plan_add_joiners(t->plan, t->joiners, joiners);
    for (size_t host = 0; host < t->names.count; host++)
        xreplace(&t->names.v[host], t->plan->hosts.v[host].name);
}

void tree_add_joiner(struct tree *t)
{
    uint32_t host = (uint32_t)t->names.count;
    struct joiner joiner;

    if (host == MAX_HOSTS || !join_server_take(t->access.join_server, host, &joiner))
        return;
    t->joiners = xrealloc(t->joiners, host * sizeof *t->joiners);
    t->joiners[host - 1] = joiner;
    rename_hosts(t, host);
    tree_grow(t);
}

void tree_replace_joiner(struct tree *t, uint32_t host)
{
    struct joiner joiner, *place = &t->joiners[host - 1];

    if (join_server_take(t->access.join_server, host, &joiner)) {
        tree_release_joiner(t, host);
        free(place->name);
        *place = joiner;
        rename_hosts(t, t->names.count - 1);
    }
    if (!place->link)
        return;
    tree_set_state(t, host, HOST_STARTING);
    tree_welcome_joiner(t, host, 1);
}
