/* The source whose hosts call the launcher (--join). The launcher is host 0. It keeps each joiner's
 * link until the joiner has become its child, or has come up below another daemon. */
#include "base/text.h"
#include "hosts/source.h"
#include "placement/host_set.h"

enum { SETTLE_MS = 3000 }; /* how much longer to wait, once enough hosts have joined */

struct joining {
    enum {
        TOO_FEW,
        SETTLING, /* there are enough hosts, but more may come */
        GATHERED, /* the plan lists the hosts */
    } phase;
    bool cancelled;
    uint64_t enough_since_ms;
    struct timer deadline, settle;
    struct joiner *joiners; /* hosts 1 and up */
    uint32_t count;
};

static void deadline_passed(void *ctx)
{
    struct source *s = ctx;
    struct joining *j = s->state;

    if (j->phase == SETTLING) /* enough have come, unless some leave again */
        timer_start(&j->deadline, s->loop, SETTLE_MS, deadline_passed, s);
    else
        s->too_late(s->ctx);
}

static void open_source(struct source *s)
{
    const struct options *o = s->plan->options;
    bool keeps_spares = o->elastic || o->spares || s->plan->tree.pooled;
    struct joining *j = s->state = NEW(struct joining);

    s->offered = o->nodes;
    join_server_open(s->access.join_server, keeps_spares  ? LATE_SPARE
                                            : o->restarts ? LATE_WAIT
                                                          : LATE_REFUSED);
    if (s->plan->tree.launch_ms)
        timer_start(&j->deadline, s->loop, s->plan->tree.launch_ms, deadline_passed, s);
}

/* A host of an earlier launcher comes back only once it has ended its old ranks, which no new rank
 * may meet. So such hosts get the grace period on top. */
static uint64_t settle_ms(const struct source *s, size_t here)
{
    const struct options *o = s->plan->options;

    if (join_server_misses_earlier_hosts(s->access.join_server))
        return SETTLE_MS + (uint64_t)o->grace_ms;
    return here < o->nodes ? o->last_call_ms : 0;
}

static bool enough_have_joined(struct source *s)
{
    struct joining *j = s->state;
    size_t here = 1 + join_server_waiting(s->access.join_server);
    uint64_t now = loop_now(s->loop);

    if (here < s->plan->options->least_nodes) {
        j->phase = TOO_FEW;
        return false;
    }
    if (j->phase == TOO_FEW)
        j->enough_since_ms = now;
    j->phase = SETTLING;

    uint64_t due_ms = j->enough_since_ms + settle_ms(s, here);
    if (now < due_ms)
        timer_start(&j->settle, s->loop, due_ms - now, NULL, NULL);
    return now >= due_ms;
}

static bool gather(struct source *s)
{
    struct joining *j = s->state;

    if (!enough_have_joined(s))
        return false;
    j->phase = GATHERED;
    j->count = s->plan->options->nodes - 1;
    j->joiners = xcalloc(j->count, sizeof *j->joiners);
    timer_stop(&j->deadline);
    timer_stop(&j->settle);
    join_server_close(s->access.join_server, j->joiners);
    for (uint32_t i = 0; i < j->count; i++)
        if (!j->joiners[i].link)
            j->joiners[i] = (struct joiner){.name = xstrdup(""), .slots = 1};
    plan_add_joiners(s->plan, j->joiners, j->count);
    s->prior_attempts = join_server_attempts(s->access.join_server);
    return true;
}

static bool has_link(const struct joining *j, uint32_t host)
{
    return host > 0 && j->joiners[host - 1].link;
}

static struct link *take_link(struct joining *j, uint32_t host)
{
    struct link *link = j->joiners[host - 1].link;

    j->joiners[host - 1].link = NULL;
    return link;
}

/* Makes HOST a child of the launcher, with the next COUNT - 1 hosts below it. */
static void welcome(struct source *s, uint32_t host, uint32_t count)
{
    struct joining *j = s->state;

    if (j->cancelled || !has_link(j, host))
        return;

    struct link *link = take_link(j, host);
    admission_send(link, ADMISSION_WELCOME, NULL);
    overlay_adopt_take(s->overlay, host, count, link);
}

static bool forms_levels(const struct source *s)
{
    return !s->plan->flat && s->plan->hosts.count > s->plan->tree.fanout;
}

static void start(struct source *s, uint32_t host, uint32_t patience_ms)
{
    if (host == 0)
        launcher_host_start_daemon(s->local, host);
    else
        welcome(s, host, 1);
}

/* Each child is given a run of consecutive hosts, so a place that is empty cuts a run short. */
static void start_all(struct source *s)
{
    const struct joining *j = s->state;
    uint32_t count = roster_size(s->roster);
    uint32_t share = forms_levels(s) ? node_share_size(count - 1, s->plan->tree.fanout) : 1;

    launcher_host_start_daemon(s->local, 0);
    for (uint32_t host = 1, size = 1; host < count; host += size) {
        size = 1;
        if (!has_link(j, host)) {
            roster_set_state(s->roster, host, HOST_ABSENT);
            continue;
        }
        while (size < share && host + size < count && has_link(j, host + size))
            size++;
        welcome(s, host, size);
    }
}

static void invite(struct source *s, const struct message *m)
{
    const struct joining *j = s->state;
    struct host_cursor at = host_set_between(m->hosts, 0, roster_size(s->roster));

    for (uint32_t host; host_set_next(&at, &host);)
        if (has_link(j, host))
            admission_send_invitation(j->joiners[host - 1].link, host, m->payload);
}

static void release_link(struct source *s, uint32_t host)
{
    if (has_link(s->state, host))
        link_free(take_link(s->state, host));
}

static void rename_hosts(struct source *s)
{
    const struct joining *j = s->state;

    plan_add_joiners(s->plan, j->joiners, j->count);
    for (uint32_t host = 0; host < roster_size(s->roster); host++)
        xreplace(&s->roster->names.v[host], s->plan->hosts.v[host].name);
}

static bool replace(struct source *s, uint32_t host)
{
    struct joining *j = s->state;
    struct joiner joiner;

    if (host > 0 && join_server_take(s->access.join_server, host, &joiner)) {
        release_link(s, host);
        free(j->joiners[host - 1].name);
        j->joiners[host - 1] = joiner;
        rename_hosts(s);
    }
    return host == 0 || has_link(j, host);
}

static bool add_waiting(struct source *s)
{
    struct joining *j = s->state;
    uint32_t host = j->count + 1;
    struct joiner joiner;

    if (host == MAX_HOSTS || !join_server_take(s->access.join_server, host, &joiner))
        return false;
    j->joiners = xrealloc(j->joiners, host * sizeof *j->joiners);
    j->joiners[j->count++] = joiner;
    rename_hosts(s);
    return true;
}

static void list_waiting(const struct source *s, struct strv *names)
{
    join_server_list_waiting(s->access.join_server, names);
}

static bool describe_missing(const struct source *s, struct buf *out)
{
    const struct joining *j = s->state;
    uint32_t least = s->plan->options->least_nodes, size = roster_size(s->roster);
    size_t missing = least - MIN(size - s->roster->failed, least);

    if (j->phase != GATHERED)
        join_server_describe_missing(s->access.join_server, least, out);
    else if (missing && least < size) /* any host will do, so none is named */
        buf_printf(out, "%zu more host%s to join", missing, plural(missing));
    else
        return false;
    return true;
}

static void cancel(struct source *s)
{
    struct joining *j = s->state;

    j->cancelled = true;
    timer_stop(&j->deadline);
    timer_stop(&j->settle);
}

static void dismiss(struct source *s, const struct error *verdict, bool again)
{
    struct joining *j = s->state;

    for (uint32_t host = 1; host <= j->count; host++)
        if (has_link(j, host))
            admission_send_last(take_link(j, host), again ? ADMISSION_LATER : ADMISSION_OVER,
                                verdict);
    join_server_dismiss(s->access.join_server, verdict, again);
}

static void close_source(struct source *s)
{
    struct joining *j = s->state;

    cancel(s);
    for (uint32_t i = 0; i < j->count; i++) {
        link_free(j->joiners[i].link);
        free(j->joiners[i].name);
    }
    free(j->joiners);
    free(j);
}

const struct source_ops source_join = {.hosts_volunteer = true,
                                       .open = open_source,
                                       .forms_levels = forms_levels,
                                       .start_all = start_all,
                                       .start = start,
                                       .gather = gather,
                                       .replace = replace,
                                       .add_waiting = add_waiting,
                                       .list_waiting = list_waiting,
                                       .invite = invite,
                                       .note_up = release_link,
                                       .describe_missing = describe_missing,
                                       .cancel = cancel,
                                       .dismiss = dismiss,
                                       .close = close_source};
