#include "daemon/strays.h"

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

/* One that has cleared its environment is left until every world that it could be of has ended. */
static bool is_stray(const void *ctx, pid_t pid)
{
    const struct search *s = ctx;
    struct process_stat now;

    if (child_is_watched(s->world->host->loop, pid))
        return false;
    return carries_name(pid, s->world->plan->name) ||
           (process_stat(pid, &now) && now.start_ticks < s->others_began);
}

size_t strays_kill(const struct host_world *w)
{
    LIST_FOR_EACH (other, &w->host->worlds, struct host_world, link) /* oldest first */
        if (other != w && other->stage < STAGE_SWEEPING)
            return w->running + sweep_some(is_stray, &(struct search){w, other->began_ticks});
    return sweep_once();
}
