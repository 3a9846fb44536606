/* The source that logs in to the plan's hosts through an agent. */
#include "hosts/source.h"

#include "base/log.h"

static void start_here(struct source *s, uint32_t host)
{
    enum { PRETENDED_HOSTS_NAMED = 8 };
    pid_t guard = launcher_host_start_daemon(s->local, host);

    if (guard > 0 && s->plan->options->pretend_hosts && host < PRETENDED_HOSTS_NAMED)
        notice("pretending to be %s; `kill -9 %d` makes it fail", s->roster->names.v[host], guard);
}

static void open_source(struct source *s)
{
    s->offered = (uint32_t)s->plan->hosts.count - s->plan->options->spares;
}

static bool forms_levels(const struct source *s)
{
    const struct plan *plan = s->plan;

    return !plan->flat && plan->tree.agent_kind != AGENT_LOCAL &&
           plan->hosts.count > plan->tree.fanout;
}

static void start(struct source *s, uint32_t host, uint32_t patience_ms)
{
    if (plan_is_local(s->plan, s->plan->hosts.v[host].name)) {
        start_here(s, host);
    } else {
        launcher_host_interfaces(s->local);
        overlay_log_in(s->overlay, host, 1, patience_ms);
    }
}

/* Each login is given a run of consecutive hosts, and its daemon starts the rest of that run. The
 * launcher's own host needs no login, so it cuts a run short. */
static void start_all(struct source *s)
{
    const struct plan *plan = s->plan;
    uint32_t count = (uint32_t)plan->hosts.count, remote = 0;
    bool *local = xcalloc(count, sizeof *local);

    for (uint32_t host = 0; host < count; host++) {
        local[host] = plan_is_local(plan, plan->hosts.v[host].name);
        remote += !local[host];
    }
    if (remote)
        launcher_host_interfaces(s->local);

    uint32_t share = plan->flat ? 1 : node_share_size(remote, plan->tree.fanout);
    for (uint32_t host = 0, size = 1; host < count; host += size) {
        size = 1;
        while (!local[host] && size < share && host + size < count && !local[host + size])
            size++;
        if (local[host])
            start_here(s, host);
        else
            overlay_log_in(s->overlay, host, size, plan->tree.launch_ms);
    }
    free(local);
}

const struct source_ops source_login = {
    .open = open_source, .forms_levels = forms_levels, .start_all = start_all, .start = start};
