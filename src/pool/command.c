#include "pool/command.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/env.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/stall.h"
#include "base/text.h"
#include "cli/table.h"
#include "job/deadlines.h"
#include "pool/request.h"
#include "pool/submitters.h"
#include "rank/variables.h"

struct command {
    struct workload workload;
    const struct options *options;
    char *path;
    struct submitters submitters;
    struct child child;
    struct options
        limits; /* a copy of the options, with only the limits that apply to the command */
    struct deadlines deadlines;
    struct timer grace;
    struct error verdict;
    bool stopped;
};

static bool cannot_run(const char *program, struct error *err)
{
    int error = errno;

    fail(err, "cannot run %s: %s", program, explain(error));
    err->status = error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    return false;
}

static void name_unfinished_jobs(const struct leases *leases)
{
    size_t count = leases->queue.count;
    const struct lease *one =
        count ? LIST_ITEM(leases->queue.first, struct lease, waiter.link) : NULL;

    LIST_FOR_EACH (l, &leases->active, struct lease, link) {
        if (!l->releasing && l->state < LEASE_ENDING) {
            one = l;
            count++;
        }
    }
    if (one)
        notice("ending %zu job%s that the pool's command did not wait for (%s%s)", count,
               plural(count), one->label, count > 1 ? ", and others" : "");
}

static void exited(void *ctx, int status, const struct rusage *usage)
{
    struct command *c = ctx;
    const struct leases *leases = &c->submitters.pool->leases;
    struct error why;

    deadlines_stop(&c->deadlines);
    timer_stop(&c->grace);
    fail(&why, "the pool has closed, since its command %s", describe_wait_status(status));
    submitters_stop(&c->submitters, &why);
    if (c->stopped)
        return;
    name_unfinished_jobs(leases);
    if (WIFSIGNALED(status) && WTERMSIG(status) != SIGPIPE)
        fail(&c->verdict, "%s %s", c->options->apps.v[0].argv.v[0], describe_wait_status(status));
    c->verdict.status =
        (uint8_t)(WIFSIGNALED(status) ? STATUS_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status));
    if (!c->verdict.status && leases->turned_away) {
        fail(&c->verdict, "%s, so %llu job%s did not run", leases->closed.cause,
             (unsigned long long)leases->turned_away, plural(leases->turned_away));
        c->verdict.status = leases->closed.status;
    }
}

static void kill_child(void *ctx)
{
    const struct command *c = ctx;

    if (c->child.pid)
        kill(c->child.pid, SIGKILL);
}

static void kill_command(struct workload *w)
{
    kill_child(w);
}

static void stop(struct workload *w, enum cause cause, const struct error *why)
{
    struct command *c = (struct command *)w;
    int number = cause == CAUSE_INTERRUPT ? why->status - STATUS_SIGNAL : SIGTERM;
    /* The command is in muster's process group, so the terminal has sent it these signals too. */
    bool has_had_it =
        (number == SIGINT || number == SIGQUIT) &&
        (tcgetpgrp(STDIN_FILENO) == getpgrp() || tcgetpgrp(STDERR_FILENO) == getpgrp());

    if (c->stopped || !c->child.pid)
        return;
    c->stopped = true;
    c->verdict = *why;
    submitters_stop(&c->submitters, why);
    if (!has_had_it)
        kill(c->child.pid, number);
    timer_start(&c->grace, c->submitters.pool->fleet->loop, c->options->grace_ms + FINAL_WAIT_MS,
                kill_child, c);
}

static void out_of_time(void *ctx, enum cause cause, const struct error *as_for_a_job)
{
    struct command *c = ctx;
    struct error why;

    fail(&why, "the pool reached its --timeout of %g s", c->options->timeout_ms / 1000.0);
    why.status = STATUS_TIMEOUT;
    stop(&c->workload, cause, &why);
}

static void warn(void *ctx, int number)
{
    pool_signal(((struct command *)ctx)->submitters.pool, number);
}

/* A --warn-signal from a variable or a file of defaults is inherited by each job, which sends it to
 * its own ranks. */
static void start_deadlines(struct command *c, struct loop *loop)
{
    static const struct deadline_ops ops = {.expired = out_of_time, .warn = warn};
    const struct options *o = c->options;

    c->limits.timeout_ms = o->timeout_ms;
    c->limits.warn_ms = o->warn_ms;
    c->limits.warn_signal = is_on_command_line(o, "--warn-signal") ? o->warn_signal : 0;
    deadlines_start(&c->deadlines, loop, &c->limits, &ops, c);
}

static void start(struct workload *w, struct pool *pool)
{
    struct command *c = (struct command *)w;
    char *const *argv = c->options->apps.v[0].argv.v;
    struct strv env = {0};

    c->submitters.pool = pool;
    if (!submitters_listen(&c->submitters, &c->verdict))
        return;
    strv_add_all(&env, environ);
    env_set(&env, POOL_VARIABLE, c->submitters.name);
    env_set_number(&env, "MUSTER_POOL_SLOTS", (uint32_t)MIN(pool->leases.slots.all, MAX_RANKS));

    struct spawn how = {.kind = SPAWN_COMMAND,
                        .path = c->path,
                        .argv = argv,
                        .envp = env.v,
                        .fds = {-1, -1, -1, -1}};
    stall_watch_spawn(c->path);

    pid_t pid = process_spawn(&how);
    if (pid < 0) {
        cannot_run(argv[0], &c->verdict);
    } else {
        c->child = (struct child){.pid = pid, .exited = exited, .ctx = c};
        child_watch(&c->child, pool->fleet->loop);
        start_deadlines(c, pool->fleet->loop);
    }
    strv_fini(&env);
}

static bool advance(struct workload *w)
{
    struct command *c = (struct command *)w;

    health_advance(&c->submitters.pool->health);
    if (c->submitters.pool->fleet->stage < FLEET_ENDING)
        leases_start_due(&c->submitters.pool->leases);
    submitters_advance(&c->submitters);
    return c->child.pid;
}

static bool hosts_gone(struct workload *w)
{
    submitters_disconnect(&((struct command *)w)->submitters);
    return false;
}

static struct error verdict(struct workload *w)
{
    return ((struct command *)w)->verdict;
}

static void warn_of_job_options(const struct options *o)
{
    for (const struct origin *given = o->origins; given < o->origins + o->norigins; given++)
        if (given->level == FROM_COMMAND_LINE && option_find(own_options, given->name) &&
            !is_option_of_pool(given->name) &&
            !span_among(given->name,
                        "-H --hostfile --ppn --dialect --timeout --warn-signal --grace -v"))
            notice("ignoring %s: with --pool, each job has its own options", given->source);
}

struct workload *command_new(const struct options *o, struct error *err)
{
    static const struct workload_ops ops = {.start = start,
                                            .advance = advance,
                                            .stop = stop,
                                            .kill = kill_command,
                                            .hosts_gone = hosts_gone,
                                            .verdict = verdict};
    static struct command c;
    const char *program = o->apps.v[0].argv.v[0], *search_path = getenv("PATH");

    c.workload.ops = &ops;
    c.options = o;
    warn_of_job_options(o);
    if (o->apps.count > 1) {
        fail(err, "--pool runs one command, and ':' starts another");
        hint(err, "put the command in `sh -c '...'`");
        return NULL;
    }
    c.path = path_find(program, search_path ? search_path : "/usr/local/bin:/usr/bin:/bin", NULL);
    return c.path || cannot_run(program, err) ? &c.workload : NULL;
}
