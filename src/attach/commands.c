#include "attach/commands.h"

#include <string.h>

#include "attach/detach.h"
#include "attach/exec.h"
#include "attach/exec_hosts.h"
#include "attach/slurm_step.h"
#include "attach/view.h"
#include "cli/option.h"
#include "status/client.h"

bool asks_for_running_job(const struct options *o)
{
    return o->status || o->attach || o->cancel || o->exec;
}

static bool is_for_hosts(const struct options *o)
{
    return o->exec && strcmp(o->exec, "hosts") == 0;
}

/* Sets RANK to the one that gets this command's stdin, or NO_RANK. */
static bool check_options(const struct options *o, uint32_t *rank, struct error *err)
{
    const struct origin *typed = options_origin(o, "--stdin");

    *rank = NO_RANK;
    if (o->status || o->cancel)
        return true;
    if (o->attach) {
        if (typed && typed->level == FROM_COMMAND_LINE)
            *rank = o->stdin_rank;
        if (*rank == ALL_RANKS)
            return fail(err, "--attach types to one rank, so --stdin cannot be all");
        return true;
    }
    if (!is_for_hosts(o) && !span_u32(span_of(o->exec), MAX_RANKS - 1, rank))
        return fail(err, "--exec: '%s' is neither a rank nor the word hosts", o->exec);
    return o->apps.v[0].argv.count || fail(err, "--exec needs a command");
}

static bool check_one_job(const struct found_job *jobs, size_t count, const char *name,
                          struct error *err)
{
    if (count == 0)
        return status_explain_no_job(name, err);
    if (found_jobs_are_one(jobs, count))
        return found_job_is_awake(jobs, err);
    fail(err, "%zu jobs are running, so --job must give the pid of one", count);
    return hint(err, "`muster --status` lists them");
}

static int show_status(const struct options *o, const char *name)
{
    if (o->profile_ms)
        return status_ask_profile(name, o->json, o->profile_ms);
    return status_ask(name, (o->json ? WANTS_JSON : 0) | (o->stacks ? WANTS_STACKS : 0) |
                                (o->ready ? WANTS_READY : 0));
}

static int visit_job(const struct options *o, struct visitor *v, uint32_t rank)
{
    if (o->cancel)
        return cancel_job(v);
    if (o->attach)
        return view_job(v, o->show_ranks, rank);
    return is_for_hosts(o) ? exec_on_hosts(v, &o->apps.v[0].argv)
                           : exec_at_rank(v, rank, &o->apps.v[0].argv);
}

int turn_to_running_job(const struct options *o, char *const *argv)
{
    static struct visitor visitor;
    const struct strv *words = &o->apps.v[0].argv;
    const char *in_step = getenv(SLURM_STEP_VARIABLE);
    const char *name = in_step ? in_step : o->status && words->count ? words->v[0] : o->job;
    struct found_job *jobs;
    struct error err;
    uint32_t rank;
    int status;

    if (!check_options(o, &rank, &err))
        return error_print(&err);

    size_t count = status_find_jobs(name, &jobs);
    if (count == 0 && name && !in_step)
        slurm_step_become(name, argv, rank != NO_RANK, rank != NO_RANK && exec_has_terminal());
    if (o->status)
        status = show_status(o, name);
    else if (check_one_job(jobs, count, name, &err) && visitor_init(&visitor, jobs, &err))
        status = visit_job(o, &visitor, rank);
    else if (count || !name || !o->attach || !detach_show_outcome(name, &status))
        status = error_print(&err);
    free(jobs);
    return status;
}
