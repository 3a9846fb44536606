/* One job: the launcher's command line, the reader of its output, and the checks at the end. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/launch.h"
#include "pool/run.h"
#include "roles/launcher.h"
#include "sim/sim.h"

enum {
    ENVIRONMENT_BYTES = 4096,
    SLOW_READ_US = 200000,
};

struct writer {
    int fd;
    struct buf text;
    size_t backlog;
    uint64_t written;
    bool reading;
};

static struct sole_job *launch;
static struct output *output;
static struct input *input;

static void take_own_line(struct span line)
{
    struct span rest = line;

    trace("%.*s", SPAN_ARG(line));
    tasks_take_notice(line);
    if (span_among(line, "stack*")) {
        meter_pause();
        sim.result->stacks_us = MAX(sim.now, sim.launcher.busy_until);
        meter_resume();
    }
    if (!span_skip(&rest, "muster: hint: "))
        snprintf(sim.result->verdict, sizeof sim.result->verdict, "%.*s", SPAN_ARG(line));
}

/* The check is the simulator's work, and visits every host. */
static void check_record(struct span line)
{
    meter_pause();
    tasks_take_record(line);
    meter_resume();
}

static void reader_catches_up(void *ctx)
{
    struct writer *w = ctx;

    w->written += w->backlog;
    w->backlog = 0;
    w->reading = false;
    process_wake(&sim.launcher);
}

REPLACE(struct writer *, writer_new, struct loop *loop, int fd, const char *name)
{
    struct writer *w = sim_alloc(sizeof *w);

    w->fd = fd;
    return w;
}

REPLACE(void, writer_add, struct writer *w, struct piece piece)
{
    sim_append(&w->text, piece.text);
    w->backlog += piece.text.len;
    while (span_has(buf_span(&w->text), '\n')) {
        struct span rest = buf_span(&w->text), line = span_cut(&rest, '\n');

        if (w->fd == STDOUT_FILENO)
            ranks_take_line(line);
        else if (w->fd == STDERR_FILENO)
            take_own_line(line);
        else
            check_record(line);
        buf_consume(&w->text, line.len + 1);
    }
}

REPLACE(void, writer_flush, struct writer *w)
{
    if (!w->backlog || w->reading)
        return;
    w->reading = true;
    sim_at(sim.now + (sim.s->slow_reader ? SLOW_READ_US : 0) + sim_jitter(), reader_catches_up, w);
}

REPLACE(uint64_t, writer_mark, const struct writer *w)
{
    return w->written + w->backlog;
}

REPLACE(enum delivery, writer_delivery, const struct writer *w, uint64_t mark)
{
    return mark <= w->written ? DELIVERY_DONE : DELIVERY_PENDING;
}

REPLACE(size_t, writer_backlog, const struct writer *w)
{
    return w->backlog;
}

REPLACE(bool, writer_is_idle, const struct writer *w)
{
    return w->backlog == 0;
}

REPLACE(bool, writer_is_stuck, const struct writer *w)
{
    return false;
}

REPLACE(int, writer_error, const struct writer *w, struct error *why)
{
    return 0;
}

/* The options, the plan and the loop, which have been made by now, last as long as the process. */
REPLACE(struct sole_job *, launch_new, const struct sole_job_setup *setup)
{
    heap_open_account(&sim.launcher);
    sim.launcher.loop = setup->loop;
    output = setup->output;
    input = setup->input;
    return launch = REAL(launch_new)(setup);
}

REPLACE(int, pool_run, struct loop *loop, struct plan *plan, struct host_access access,
        struct workload *w)
{
    sim.launcher.loop = loop;
    return REAL(pool_run)(loop, plan, access, w);
}

static int run_launcher(const struct scenario *s)
{
    char *env[] = {xformat("FILLER=%0*d", ENVIRONMENT_BYTES, 0), NULL};
    char *mode = s->mode == MODE_SPARES    ? xformat("--spares %u", s->slack)
                 : s->mode == MODE_ELASTIC ? xformat("--nodes %u:%u", s->hosts - s->slack, s->hosts)
                 : s->mode == MODE_SURVIVE ? "--survive"
                                           : "";
    char *work =
        s->tasks
            ? xformat(":%u --tasks - --task-log /log", s->each)
            : xformat(" --warn-signal USR1@1 --ppn %u --restarts %u --oversubscribe %s %s /rank",
                      s->each, s->restarts, mode,
                      s->checks ? "--check /check --check-pairs /check" : "");
    char *fanout = s->fanout ? xformat("--fanout %u", s->fanout) : "";
    char *limit = s->timeout_s ? xformat("--timeout %u", s->timeout_s) : "";
    char *line = xformat("muster %s %s --agent /ssh --bind-to none -H node[00000-%05u]%s", fanout,
                         limit, s->hosts - 1, work);
    struct strv argv = {0};

    strv_add_words(&argv, span_of(line));
    environ = env;
    process_enter(&sim.launcher);
    return launcher_main((int)argv.count, argv.v);
}

static void exit_launcher(struct process *p)
{
    if (!p->loop)
        sim_wrong("the launcher did not take its command line");
    sim.result->ended_us = MAX(sim.now, p->busy_until);
    sim.result->events = sim.events;
    sim.result->last_memory = p->memory;
    ranks_check_gone();
    if (launch) { /* a pool is never freed, and must show that it does not grow instead */
        launch_free(launch);
        heap_disown_held(p, p->loop, heap_size_of(p->loop));
        heap_disown_held(p, output, sizeof *output);
        heap_disown_held(p, input, sizeof *input);
        heap_check_empty(p);
    }
    process_enter(NULL);
    process_kill(p);
}

static void run_job(const struct scenario *s, struct result *result)
{
    sim = (struct sim){s, result, .random = s->seed};
    sim.launcher = (struct process){.host = NO_HOST, .cut_at = NEVER, .timer_at = NEVER};
    sim.hosts = xcalloc(s->hosts, sizeof *sim.hosts);
    heap_open_account(&sim.launcher);
    result->status = run_launcher(s);
    exit_launcher(&sim.launcher);
    while (sim_step())
        continue;
    LIST_FOR_EACH (p, &sim.daemons, struct process, link)
        if (!p->gone)
            sim_wrong("the daemon of host %u never ends", p->host);
    ranks_check_end();
    result->has_slots = tasks_slots_left();
}

struct result simulate(const struct scenario *s)
{
    static struct result *shared;
    int status = 0;

    if (!shared)
        shared =
            mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    *shared = (struct result){0};
    fflush(stdout);

    pid_t pid = fork();
    if (pid == 0) {
        run_job(s, shared);
        _exit(0);
    }
    if (pid < 0 || waitpid(pid, &status, 0) < 0 || status)
        snprintf(shared->wrong, sizeof shared->wrong, "it crashed, with wait status %#x", status);
    return *shared;
}
