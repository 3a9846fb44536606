/* Logins, what a host has in the way of files, and the faults of hosts. */
#include <signal.h>
#include <unistd.h>

#include "base/spawn.h"
#include "boot/agent/login.h"
#include "rank/program.h"
#include "rank/site_files.h"
#include "sim/sim.h"

enum { LATE_HOST_US = 5000000 };
enum { GUARD_PATIENCE_US = 45000000 }; /* for a stopped daemon: the host timeout and a half */

struct login {
    struct login_context *context;
    struct login_host *host;
    struct process *owner;
    struct watch agent; /* ends when the attempt to reach the host does */
    int link_fd;
    struct timer deadline;
    struct call *call;
};

/* The part of a login that may outlive it. */
struct call {
    struct login *login; /* NULL once it is given up */
    struct process *from, *to;
};

static void settle(struct login *login, enum login_host_state state)
{
    login->host->state = state;
    watch_close(&login->agent);
    timer_stop(&login->deadline);
    if (login->call)
        login->call->login = NULL;
    login->call = NULL;
    login->context->settled(login->context);
}

static void give_up(struct login *login, const char *cause, uint32_t spent_ms)
{
    struct error why;

    fail(&why, "cannot start on %s: %s", login->host->name, cause);
    settle(login, HOST_GONE);
    login->context->ops->failed(login->context->ctx, login->host->number, spent_ms, &why);
}

static void login_is_late(void *ctx)
{
    struct login *login = ctx;

    give_up(login, "no answer", login->host->patience_ms);
}

static void agent_answers(void *ctx)
{
    struct login *login = ctx;
    int fd = login->link_fd;

    if (fd < 0) {
        give_up(login, "ssh exited with status 255", 0);
        return;
    }
    login->link_fd = -1;
    settle(login, HOST_ARRIVED);
    login->context->ops->arrived(login->context->ctx, login->host->number,
                                 link_new_take(fd, fd, codec_plain()));
}

static void answer(void *ctx)
{
    struct call *call = ctx;
    struct login *login = call->login;
    bool is_late = sim.s->grows && call->to->host == sim.s->hosts - 1 && sim.now < LATE_HOST_US;
    bool is_absent = is_late || sim.hosts[call->to->host].down;
    bool refused = is_absent || (sim.s->head_only && call->from->parent);
    int ends[2];

    sim.result->missed_first_login |= is_absent && !sim.hosts[call->to->host].daemon;
    call->to->gone = true;
    if (login && !call->from->gone && call->from->cut_at == NEVER) {
        if (!refused) {
            sim.hosts[call->to->host].was_lost |= sim.hosts[call->to->host].daemon != NULL;
            call->to->gone = false;
            file_pair(call->from, call->to, ends);
            login->link_fd = ends[0];
            process_start_daemon(call->to, ends[1]);
        }
        file_receive(file_of(login->agent.fd), NO_BYTES);
    }
    if (login)
        login->call = NULL;
    free(call);
}

static void reach(void *ctx)
{
    struct call *call = ctx;

    sim_at(sim_spend(call->to, sim.s->costs.login_child), answer, call);
}

REPLACE(struct login *, login_new, struct login_context *context, struct login_host *const *hosts,
        size_t count, const struct slurm_step *step)
{
    struct login *login = hosts[0]->login = NEW(struct login);

    *login = (struct login){context, hosts[0], sim.current, .link_fd = -1};
    login->host->state = HOST_AWAITED;
    return login;
}

REPLACE(void, login_start, struct login *login)
{
    const struct costs *costs = &sim.s->costs;
    struct loop *loop = login->context->loop;

    login->call = sim_alloc(sizeof *login->call);
    *login->call = (struct call){login, sim.current, process_new(login->host->number, sim.current)};
    watch_take(&login->agent, loop, file_new(sim.current)->fd, POLLIN, agent_answers, login);
    if (login->host->patience_ms)
        timer_start(&login->deadline, loop, login->host->patience_ms, login_is_late, login);
    sim_at(sim_spend(sim.current, costs->login_parent) + costs->login_wait + sim_jitter(), reach,
           login->call);
}

REPLACE(void, login_cancel, struct login *login)
{
    if (login->host->state == HOST_AWAITED && login->agent.loop)
        settle(login, HOST_GONE);
    if (login->link_fd >= 0)
        close(login->link_fd);
    login->link_fd = -1;
}

REPLACE(void, login_free, struct login *login)
{
    __wrap_login_cancel(login);
    free(login);
}

REPLACE(void, login_release, struct login_host *host)
{
    host->state = HOST_GONE;
}

REPLACE(bool, login_runs_agent, const struct login *login)
{
    return login->agent.loop;
}

REPLACE(const char *, login_last_words, const struct login *login)
{
    return "";
}

REPLACE(char *, get_current_dir_name, void)
{
    return xstrdup("/");
}

REPLACE(void, program_locate, struct program *p)
{
    xreplace(&p->path, "/rank");
}

REPLACE(bool, program_check, const struct program *p, const char *host, struct error *err)
{
    return true;
}

/* The real one keeps its answer in memory that all the simulated hosts would share. */
REPLACE(void, site_files_read_recent, const char *program, const char *directory,
        const struct strv *env, struct strv *names)
{
}

REPLACE(int, process_empty_input, void)
{
    return file_new(sim.current)->fd;
}

static const struct process *fault_above(const struct process *p)
{
    do
        p = p->parent;
    while (p && !p->faulty);
    return p;
}

/* Where the job can go on after a loss, the daemons below it find their way back, unless a second
 * one that falls silent keeps them from it for too long, or the user will not wait. */
bool is_forsaken(const struct process *p)
{
    const struct process *above = fault_above(p);
    bool interrupted = sim.s->strikes[0].fault == FAULT_INTERRUPT && sim.result->struck[0];
    bool reattaches =
        (sim.s->restarts || sim.s->mode == MODE_SURVIVE || sim.s->tasks) && !interrupted;

    return p->faulty ||
           (above &&
            (!reattaches || ((above->frozen || above->cut_at != NEVER) && fault_above(above))));
}

static void strike_daemon(struct process *p, enum fault fault)
{
    p->faulty = true;
    if (fault == FAULT_DAEMON_DIES) {
        process_kill(p);
    } else if (fault == FAULT_CUT_OFF) {
        p->cut_at = sim.now;
    } else {
        p->frozen = true;
        sim_at(sim.now + GUARD_PATIENCE_US, process_kill, p);
    }
}

void fault_strike(size_t index)
{
    const struct strike *s = &sim.s->strikes[index];

    if (sim.launcher.gone)
        return;
    if (s->fault == FAULT_INTERRUPT) {
        sim.result->struck[index]++;
        process_signal(&sim.launcher, SIGINT);
        return;
    }

    struct sim_host *host = &sim.hosts[s->victim];
    bool is_up = host->daemon && !host->daemon->gone && !host->daemon->faulty;
    trace("fault %d strikes host %u", s->fault, s->victim);
    sim.result->down += s->stays_down && !host->down;
    host->down |= s->stays_down;
    sim.result->struck[index] = is_up || host->down;
    if (is_up)
        strike_daemon(host->daemon, s->fault);
    ranks_hasten_signal();
}
