#include "daemon/strays.h"

#include <unistd.h>

#include "base/file.h"
#include "base/procfs.h"
#include "base/sweep.h"

struct search {
    const struct host_world *world;
    uint64_t others_began; /* the earliest start among the worlds that still run */
    size_t *unreadable;
};

enum name_reading { NAME_CARRIED, NAME_ABSENT, NAME_UNREADABLE };

/* The name is random, so only the world's own processes can have inherited it. An environment reads
 * as empty during an exec, and during an exit, which may yet leave orphans. */
static enum name_reading read_name(pid_t pid, const char *world_name)
{
    struct process_stat before = {0}, after = {0};
    struct buf text = {0};
    bool has_stat = process_stat(pid, &before), found = false;
    struct span rest = file_read_at(&text, "/proc/%d/environ", pid);
    bool empty = rest.len == 0;

    while (rest.len && !found) {
        struct span entry = span_cut(&rest, '\0');

        found = span_skip(&entry, "PMIX_NAMESPACE=") && span_is(entry, world_name);
    }
    buf_fini(&text);
    if (found || !has_stat || !process_stat(pid, &after))
        return found ? NAME_CARRIED : NAME_ABSENT;

    bool in_between = empty && !after.code_address && (after.state != 'Z' || after.threads == 1);
    return in_between || before.code_address != after.code_address ? NAME_UNREADABLE : NAME_ABSENT;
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

    if (child_is_watched(s->world->host->loop, pid) || !sweep_may_be_orphan(pid))
        return false;

    enum name_reading name = read_name(pid, s->world->plan->name);
    *s->unreadable += name == NAME_UNREADABLE;
    return name == NAME_CARRIED ||
           (process_stat(pid, &now) && now.start_ticks < s->others_began && !may_be_an_agents(pid));
}

static bool is_of_last_world(const void *ctx, pid_t pid)
{
    const struct search *s = ctx;

    if (!may_be_an_agents(pid) || child_is_watched(s->world->host->loop, pid))
        return true;

    enum name_reading name = read_name(pid, s->world->plan->name);
    *s->unreadable += name == NAME_UNREADABLE;
    return name == NAME_CARRIED;
}

size_t strays_kill(const struct host_world *w, size_t *unreadable)
{
    struct search search = {w, .unreadable = unreadable};

    *unreadable = 0;
    LIST_FOR_EACH (other, &w->host->worlds, struct host_world, link) { /* oldest first */
        search.others_began = other->began_ticks;
        if (other != w && other->stage < STAGE_SWEEPING)
            return w->running + (sweep_may_have_orphans() ? sweep_some(is_stray, &search) : 0);
    }
    return sweep_some(is_of_last_world, &search);
}
