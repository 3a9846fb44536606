#include "launcher/run.h"

#include "blame/verdict.h"
#include "console/termination_log.h"
#include "launcher/launch.h"
#include "launcher/supervisor.h"

static bool advance_launch(void *ctx)
{
    return launch_advance(ctx);
}

static void stop_launch(void *ctx, enum cause cause, const struct error *why)
{
    job_stop(((struct launch *)ctx)->job, cause, why);
}

static void kill_launch(void *ctx)
{
    launch_kill(ctx);
}

static void signal_launch(void *ctx, int number)
{
    job_signal(((struct launch *)ctx)->job, number);
}

static void suspend_launch(void *ctx, bool suspended)
{
    launch_suspend(ctx, suspended);
}

static void hurry_launch(void *ctx)
{
    const struct launch *l = ctx;

    if (l->access.join_server && l->job->stage != JOB_OVER)
        send_to_job(&l->job->context, (struct message){MSG_IMPATIENT});
}

int launch_run(struct loop *loop, struct plan *plan, struct tree_access access)
{
    static const struct supervisor_ops ops = {advance_launch, stop_launch,    kill_launch,
                                              signal_launch,  suspend_launch, hurry_launch};
    static struct supervisor s;
    static struct launch launch;

    supervisor_init(&s, loop, &ops, &launch);
    launch_init(&launch, loop, plan, access, &s.output, &s.input);
    supervisor_watch(&s, launch.job);
    supervisor_run(&s);

    struct error verdict = supervisor_conclude(&s);
    struct buf last_words = {0};
    struct blame blame = blame_assign(&launch.job->attempt.evidence);

    verdict_add_culprits_words(&blame, &last_words);
    termination_log_write(plan->options, buf_span(&last_words), &verdict);
    buf_fini(&last_words);
    launch_say_goodbye(&launch, &verdict);
    join_server_free(access.join_server, &verdict);
    supervisor_finish(&s);
    return verdict.status;
}
