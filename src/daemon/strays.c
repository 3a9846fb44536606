#include "daemon/strays.h"

#include <unistd.h>

#include "base/file.h"
#include "base/procfs.h"
#include "base/sweep.h"

struct search {
    const struct host_world *world;
    uint64_t others_began; /* the earliest start among the worlds that still run */
};

/* The name is random, so only the world's own processes can have inherited it. */
static bool carries_name(pid_t pid, const char *world_name)
{
    struct buf text = {0};
    bool found = false;

    for (struct span rest = file_read_at(&text, "/proc/%d/environ", pid); rest.len && !found;) {
        struct span entry = span_cut(&rest, '\0');

        found = span_skip(&entry, "PMIX_NAMESPACE=") && span_is(entry, world_name);
    }
    buf_fini(&text);
    return found;
}

/* What agents have left comes to us if muster-agents is killed. No agent shares our session. */
static bool may_be_an_agents(pid_t pid)
{
    return sweep_spared_has_died() && getsid(pid) != getsid(0);
}

/* One that has cleared its environment is left until every world that it could be of has ended. */
static bool is_stray(const void *ctx, pid_t pid)
{
    const struct search *s = ctx;
    struct process_stat now;

    if (child_is_watched(s->world->host->loop, pid))
        return false;
    return carries_name(pid, s->world->plan->name) ||
           (process_stat(pid, &now) && now.start_ticks < s->others_began && !may_be_an_agents(pid));
}

static bool is_of_last_world(const void *ctx, pid_t pid)
{
    const struct host_world *w = ctx;

    return !may_be_an_agents(pid) || child_is_watched(w->host->loop, pid) ||
           carries_name(pid, w->plan->name);
}

size_t strays_kill(const struct host_world *w)
{
    LIST_FOR_EACH (other, &w->host->worlds, struct host_world, link) { /* oldest first */
        struct search search = {w, other->began_ticks};

        if (other != w && other->stage < STAGE_SWEEPING)
            return w->running + (sweep_may_have_orphans() ? sweep_some(is_stray, &search) : 0);
    }
    return sweep_some(is_of_last_world, w);
}
