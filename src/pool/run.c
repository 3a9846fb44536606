#include "pool/run.h"

#include <signal.h>

#include "base/text.h"
#include "console/progress.h"
#include "console/termination_log.h"
#include "launcher/supervisor.h"
#include "pool/status.h"

struct run {
    struct supervisor supervisor;
    struct pool pool;
    struct workload *workload;
    struct pool_status status;
    struct progress progress;
    bool started, stopped, busy;
};

static bool describe_progress(void *ctx, struct buf *out)
{
    struct run *r = ctx;

    if (r->started) {
        r->workload->ops->describe(r->workload, out);
        return false;
    }
    if (r->pool.is_open) {
        buf_printf(out, "checking %zu host%s", r->pool.nchecking, plural(r->pool.nchecking));
        return false;
    }
    buf_puts(out, "waiting for ");
    fleet_describe_missing(r->pool.fleet, out);
    return r->pool.fleet->stage == FLEET_GATHERING;
}

static bool advance(void *ctx)
{
    struct run *r = ctx;
    struct workload *w = r->workload;
    struct fleet *fleet = r->pool.fleet;

    pool_advance(&r->pool);
    if (r->pool.is_ready && !r->started && !r->stopped) {
        r->started = true;
        w->ops->start(w, &r->pool);
    }
    r->busy = r->started ? w->ops->advance(w) : !r->pool.failure.status;
    if (!r->busy && fleet->stage < FLEET_ENDING) {
        fleet_end(fleet, r->stopped ? END_SURELY : END_PATIENTLY);
        if (r->started)
            w->ops->advance(w);
    }
    pool_advance(&r->pool);
    progress_set(&r->progress, r->busy && (!r->started || w->ops->describe));
    return fleet->stage != FLEET_OVER || (r->started && w->ops->hosts_gone(w));
}

static void stop(void *ctx, enum cause cause, const struct error *why)
{
    struct run *r = ctx;
    struct fleet *fleet = r->pool.fleet;

    if (r->started)
        r->workload->ops->stop(r->workload, cause, why);
    else if (!r->pool.failure.status)
        r->pool.failure = *why;
    if (fleet->stage == FLEET_ENDING && !r->stopped)
        fleet_end(fleet, END_SURELY);
    r->stopped = true;
}

static void kill_all(void *ctx)
{
    struct run *r = ctx;

    if (r->started)
        r->workload->ops->kill(r->workload);
    fleet_end(r->pool.fleet, END_AT_ONCE);
}

static void pass_signal(void *ctx, int number)
{
    pool_signal(&((struct run *)ctx)->pool, number);
}

static void warn(void *ctx, int number)
{
    pool_note_warning(&((struct run *)ctx)->pool, number);
}

static void suspend(void *ctx, bool suspended)
{
    fleet_suspend(((struct run *)ctx)->pool.fleet, suspended);
}

static void lose_patience(void *ctx)
{
    struct run *r = ctx;

    if (r->started && r->workload->ops->lose_patience)
        r->workload->ops->lose_patience(r->workload);
}

/* The tunnel of a visitor, such as --status, has no purpose. */
static void answer_tunnel(void *ctx, int fd, struct span purpose)
{
    struct run *r = ctx;

    if (purpose.len && r->started && r->workload->ops->take_launch)
        r->workload->ops->take_launch(r->workload, fd, purpose);
    else
        status_server_take(&r->status.server, fd);
}

/* As for a plain job, hosts that joined await a new node 0 if this one was merely told to go. */
static bool outlives_node_0(const struct options *o, const struct error *verdict)
{
    return o->tasks && o->elastic && o->restarts && verdict->status == STATUS_SIGNAL + SIGTERM;
}

int pool_run(struct loop *loop, struct plan *plan, struct host_access access, struct workload *w)
{
    static const struct supervisor_ops ops = {.advance = advance,
                                              .stop = stop,
                                              .kill = kill_all,
                                              .signal = pass_signal,
                                              .warn = warn,
                                              .suspend = suspend,
                                              .lose_patience = lose_patience};
    static struct run r; /* its workers may outlast this call */
    struct output *output = &r.supervisor.output;

    r.workload = w;
    r.progress =
        (struct progress){.loop = loop, .output = output, .describe = describe_progress, .ctx = &r};
    supervisor_init(&r.supervisor, loop, &ops, &r);
    supervisor_follow_slurm(&r.supervisor, plan, &access);
    pool_init(&r.pool, loop, plan, access, output);
    pool_status_start(&r.status, &r.pool, w);
    reception_open(&r.supervisor.reception, &r.status.server);
    reception_reach_hosts(&r.supervisor.reception, r.pool.fleet, NULL);
    r.supervisor.reception.tunnels.answer = answer_tunnel;
    r.supervisor.reception.tunnels.ctx = &r;
    r.supervisor.reception.tunnels.is_unlimited = true;
    supervisor_run(&r.supervisor);

    struct error verdict = r.started ? w->ops->verdict(w) : r.pool.failure;
    output_error(output, &verdict);
    termination_log_write(plan->options, NO_BYTES, &verdict);
    supervisor_see_viewers_off(&r.supervisor, verdict.status);
    fleet_say_goodbye(r.pool.fleet, &verdict,
                      r.stopped && outlives_node_0(plan->options, &verdict));
    join_server_free(access.join_server, &verdict);
    supervisor_finish(&r.supervisor);
    return verdict.status;
}
