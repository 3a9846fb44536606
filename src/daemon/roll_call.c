#include "daemon/roll_call.h"

#include "daemon/pmi_server.h"
#include "daemon/signals.h"
#include "pmi/pmi.h"

/* The kernel marks a process as exiting before it releases anything that a peer could miss. */
static bool is_exiting(pid_t pid)
{
    struct process_stat now;

    return process_stat(pid, &now) && (now.exiting || now.state == 'Z');
}

/* A wrapper's shell outlives its program by a moment, and holds PMI_FD open meanwhile. */
static bool program_has_left(pid_t pid, int depth)
{
    enum { WRAPPERS_MAX = 8 };
    struct pids children = {0};
    bool left = true;

    if (is_exiting(pid))
        return true;
    if (depth == WRAPPERS_MAX || !is_shell(pid))
        return false;
    process_children(pid, &children);
    for (size_t i = 0; left && i < children.count; i++)
        left = program_has_left(children.v[i], depth + 1);
    free(children.v);
    return left;
}

static bool is_leaving(const struct rank *r)
{
    const struct host_world *w = r->world;
    enum pmi_phase phase = pmi_rank_phase(w->host->pmi, w->plan->id, r->rank);

    if (phase == PHASE_ABSENT || phase == PHASE_FINALIZED)
        return is_exiting(r->child.pid);
    return pmi_rank_has_hung_up(w->host->pmi, w->plan->id, r->rank) ||
           program_has_left(r->child.pid, 0);
}

void roll_call_begin(struct host_job *job)
{
    LIST_FOR_EACH (w, &job->host->worlds, struct host_world, link) {
        if (w->job != job || w->stage != STAGE_RUNNING)
            continue;
        pmi_server_catch_up_world(w);
        for (struct rank *r = w->ranks; r < w->ranks + w->count; r++)
            if (r->child.pid && is_leaving(r))
                r->exit.flags |= EXIT_WAS_LEAVING;
    }
    job->owes_roll_call = true;
    job_make_due(job);
    timer_start(&job->roll_call_deadline, job->host->loop, LEAVING_MS, NULL, NULL);
}

static bool any_rank_is_leaving(const struct host_job *job)
{
    LIST_FOR_EACH (w, &job->host->worlds, struct host_world, link)
        for (const struct rank *r = w->ranks; w->job == job && r < w->ranks + w->count; r++)
            if (r->child.pid && (r->exit.flags & EXIT_WAS_LEAVING))
                return true;
    return false;
}

void roll_call_advance(struct host_job *job)
{
    if (!job->owes_roll_call ||
        (timer_running(&job->roll_call_deadline) && any_rank_is_leaving(job)))
        return;
    job->owes_roll_call = false;
    timer_stop(&job->roll_call_deadline);
    message_send(job->host->tree, &(struct message){.type = MSG_ROLL_ANSWER, .world = job->id});
}
