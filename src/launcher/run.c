#include "launcher/run.h"

#include "console/termination_log.h"
#include "job/summary.h"
#include "launcher/examination.h"
#include "launcher/launch.h"
#include "launcher/supervisor.h"

struct run {
    struct supervisor supervisor;
    struct sole_job *sole;
};

/* A viewer on another host learns the verdict through that host's daemon, so the daemons stay until
 * it has. Only the fleet's end gives up a silent host under --host-timeout 0, so a job that has
 * been stopped there does not put that end off. */
static bool viewers_need_fleet(const struct run *r)
{
    const struct reception *reception = &r->supervisor.reception;
    const struct fleet *fleet = r->sole->fleet;

    return reception->viewers.all.count && reception->tunnels.answered &&
           fleet->stage < FLEET_ENDING &&
           (fleet->plan->tree.host_ms || !job_is_stopped(r->sole->job));
}

static bool advance(void *ctx)
{
    struct run *r = ctx;
    struct sole_job *sole = r->sole;

    sole->keeps_fleet = viewers_need_fleet(r);
    return sole_job_advance(sole) || (!sole->keeps_fleet && sole->fleet->stage != FLEET_OVER);
}

static void stop(void *ctx, enum cause cause, const struct error *why)
{
    job_stop(((struct run *)ctx)->sole->job, cause, why);
}

static void kill_job(void *ctx)
{
    sole_job_kill(((struct run *)ctx)->sole);
}

static void pass_signal(void *ctx, int number)
{
    job_signal(((struct run *)ctx)->sole->job, number);
}

static void warn(void *ctx, int number)
{
    struct error why;

    fail(&why, "started no more ranks after %s", signal_name(number));
    why.status = STATUS_TIMEOUT;
    job_start_no_more(((struct run *)ctx)->sole->job, &why);
}

static void suspend(void *ctx, bool suspended)
{
    fleet_suspend(((struct run *)ctx)->sole->fleet, suspended);
}

static void lose_patience(void *ctx)
{
    fleet_drop_unread_output(((struct run *)ctx)->sole->fleet);
}

int launch_run(struct loop *loop, struct plan *plan, struct host_access access)
{
    static const struct supervisor_ops ops = {.advance = advance,
                                              .stop = stop,
                                              .kill = kill_job,
                                              .signal = pass_signal,
                                              .warn = warn,
                                              .suspend = suspend,
                                              .lose_patience = lose_patience};
    static struct run r; /* its workers may outlast this call */
    struct supervisor *s = &r.supervisor;
    struct sole_job_setup setup = {
        .loop = loop, .plan = plan, .access = access, .output = &s->output, .input = &s->input};
    struct buf last_words = {0};

    supervisor_init(s, loop, &ops, &r);
    supervisor_follow_slurm(s, plan, &setup.access);
    r.sole = plan->options->doctor ? examination_new(&setup) : launch_new(&setup);
    if (plan_runs_here_alone(plan))
        sole_job_advance(r.sole); /* the daemon starts while the launcher opens its sockets */
    supervisor_watch(s, r.sole->job);
    reception_reach_hosts(&s->reception, r.sole->fleet, job_ranks(r.sole->job));
    supervisor_run(s);

    struct error verdict = supervisor_conclude(s);
    job_add_culprits_words(r.sole->job, &last_words);
    termination_log_write(plan->options, buf_span(&last_words), &verdict);
    buf_fini(&last_words);
    if (r.sole->fleet->stage != FLEET_OVER)
        supervisor_run(s); /* the viewers have gone, so this ends the fleet */
    sole_job_say_goodbye(r.sole, &verdict);
    join_server_free(access.join_server, &verdict);
    supervisor_finish(s);
    return verdict.status;
}
