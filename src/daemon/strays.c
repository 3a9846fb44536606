#include "daemon/strays.h"

#include <unistd.h>

#include "base/file.h"
#include "base/procfs.h"
#include "base/sweep.h"

enum { STRAYS_NAMED = 5 };

struct search {
    struct host_world *world;
    uint64_t others_began; /* the earliest start among the worlds that still run */
    size_t *unreadable;
    bool is_last_world; /* no other still runs on this host */
};

enum name_reading { NAME_CARRIED, NAME_ABSENT, NAME_UNREADABLE };

/* Looks for the world's name in a process's environment. The name is random, so only the world's
 * own processes can have inherited it. An environment reads as empty during an exec, and during an
 * exit, which may yet leave orphans. */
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

/* If muster-agents is killed, the processes that agents left become the daemon's children. None of
 * those is in the daemon's session. */
static bool may_be_an_agents(pid_t pid)
{
    return sweep_spared_has_died() && getsid(pid) != getsid(0);
}

/* A process that has cleared its environment is spared until every world that it could belong to
 * has ended. */
static bool is_stray(const struct search *s, pid_t pid)
{
    struct process_stat now;

    if (child_is_watched(s->world->host->loop, pid) || !sweep_may_be_orphan(pid))
        return false;

    enum name_reading name = read_name(pid, s->world->plan->name);
    *s->unreadable += name == NAME_UNREADABLE;
    return name == NAME_CARRIED ||
           (process_stat(pid, &now) && now.start_ticks < s->others_began && !may_be_an_agents(pid));
}

static bool is_of_last_world(const struct search *s, pid_t pid)
{
    if (!may_be_an_agents(pid) || child_is_watched(s->world->host->loop, pid))
        return true;

    enum name_reading name = read_name(pid, s->world->plan->name);
    *s->unreadable += name == NAME_UNREADABLE;
    return name == NAME_CARRIED;
}

/* A stray that has left its rank's process group could be any rank's. */
static bool may_be_of_a_successful_rank(const struct host_world *w, pid_t stray)
{
    pid_t group = getpgid(stray);
    bool any = false;

    for (const struct rank *r = w->ranks; r < w->ranks + w->count; r++) {
        bool succeeded = r->group && !r->child.pid && !r->provoked && !r->exit.wait_status;

        if (r->group == group)
            return succeeded;
        any |= succeeded;
    }
    return any;
}

/* Notes the processes below it too: once it is killed, they may end before the sweep finds them. */
static void note_killing(struct host_world *w, pid_t stray)
{
    struct pids family = {0};
    struct process_stat now;

    pids_add(&family, stray);
    for (size_t i = 0; i < family.count; i++) {
        pid_t pid = family.v[i];

        if (!process_stat(pid, &now) || now.exiting || pids_have(&w->killed_strays, pid))
            continue;
        process_children(pid, &family);
        pids_add(&w->killed_strays, pid);
        if (w->killed_strays.count > STRAYS_NAMED)
            continue;
        buf_puts(&w->stray_names, w->stray_names.len ? ", " : "");
        process_name(pid, &w->stray_names);
        buf_printf(&w->stray_names, " (pid %d)", pid);
    }
    free(family.v);
}

static bool note_if_stray(const void *ctx, pid_t pid)
{
    const struct search *s = ctx;
    bool doomed = (s->is_last_world ? is_of_last_world : is_stray)(s, pid);

    if (doomed && may_be_of_a_successful_rank(s->world, pid))
        note_killing(s->world, pid);
    return doomed;
}

size_t strays_kill(struct host_world *w, size_t *unreadable)
{
    struct search search = {w, .unreadable = unreadable};

    *unreadable = 0;
    LIST_FOR_EACH (other, &w->host->worlds, struct host_world, link) { /* oldest first */
        search.others_began = other->began_ticks;
        if (other != w && other->stage < STAGE_SWEEPING)
            return w->running + (sweep_may_have_orphans() ? sweep_some(note_if_stray, &search) : 0);
    }
    search.is_last_world = true;
    return sweep_some(note_if_stray, &search);
}

void strays_name_killed(struct host_world *w)
{
    size_t count = w->killed_strays.count;
    struct buf text = {0};

    if (!count)
        return;
    buf_printf(&text, "killed %zu process%s that the ranks left running on %s: %s", count,
               count == 1 ? "" : "es", w->host->name, buf_string(&w->stray_names));
    if (count > STRAYS_NAMED)
        buf_printf(&text, " and %zu more", count - STRAYS_NAMED);
    job_notice(w->job, buf_string(&text));
    buf_fini(&text);
    buf_fini(&w->stray_names);
    free(w->killed_strays.v);
    w->killed_strays = (struct pids){0};
}
