/* Logins, the network, what a host has in the way of files and CPUs, and the faults of hosts. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/spawn.h"
#include "boot/agent/login.h"
#include "link/net.h"
#include "rank/cpus.h"
#include "rank/program.h"
#include "sim/sim.h"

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
    bool refused = sim.hosts[call->to->host].down || (sim.s->head_only && call->from->parent);
    int ends[2];

    call->to->gone = true;
    if (login && !call->from->gone && call->from->cut_at == NEVER) {
        if (!refused) {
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

static struct address address_of(const struct process *p)
{
    uint32_t number = p->host + 2; /* the launcher is first */

    return (struct address){
        .size = 4,
        .prefix = 8,
        .bytes = {10, (uint8_t)(number >> 16), (uint8_t)(number >> 8), (uint8_t)number}};
}

REPLACE(void, net_each_interface, void (*visit)(void *, const char *, const struct address *),
        void *ctx)
{
    struct address own = address_of(sim.current);

    visit(ctx, "eth0", &own);
}

REPLACE(struct address, net_local_end, int fd, uint16_t *port)
{
    return address_of(file_of(fd)->owner);
}

REPLACE(struct address, net_remote_end, int fd, uint16_t *port)
{
    return address_of(file_of(fd)->peer->owner);
}

/* The kernel of a frozen daemon still acknowledges. */
REPLACE(bool, net_is_silent, int fd, uint32_t patience_ms)
{
    const struct file *f = file_of(fd);
    uint64_t cut_at = MIN(f->owner->cut_at, f->peer->owner->cut_at);

    return cut_at != NEVER && sim.now - cut_at >= (uint64_t)patience_ms * 1000;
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

REPLACE(int, process_empty_input, void)
{
    return file_new(sim.current)->fd;
}

bool is_below_fault(const struct process *p)
{
    while (p && !p->faulty)
        p = p->parent;
    return p;
}

static void strike_daemon(struct process *p)
{
    const struct scenario *s = sim.s;

    p->faulty = true;
    sim.result->struck = p->reaped < s->each;
    sim.result->grazed = true;
    if (s->fault == FAULT_DAEMON_DIES) {
        process_kill(p);
    } else if (s->fault == FAULT_CUT_OFF) {
        p->cut_at = sim.now;
    } else {
        p->frozen = true;
        sim_at(sim.now + GUARD_PATIENCE_US, process_kill, p);
    }
}

void fault_strike(void *ctx)
{
    const struct scenario *s = sim.s;

    if (s->fault == FAULT_INTERRUPT) {
        sim.result->grazed = !sim.launcher.gone;
        process_signal(&sim.launcher, SIGINT);
        return;
    }

    struct sim_host *host = &sim.hosts[s->victim];
    host->down = s->stays_down;
    if (!host->daemon)
        sim.result->struck = host->down;
    else if (!host->daemon->gone)
        strike_daemon(host->daemon);
}
