/* A pool's tasks: the lines that the launcher reads, what each is fated to do, and the check of its
 * record in the task log against what its ranks did. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "pool/task_log_file.h"
#include "sim/rank.h"

enum { LOG_FD = 3, RANKS_MAX = 8, RESTARTS = 2 };

struct task {
    struct strike strike;
    uint8_t size, restarts;
    bool hangs, logged;
    uint8_t attempt, status;             /* STATUS is that of its last record */
    const struct rank *ranks[RANKS_MAX]; /* of that attempt */
};

static struct task *tasks; /* by line */
static uint32_t lines;

static void draw_fate(struct task *t)
{
    t->size = 1 + (uint8_t)sim_draw(sim_draw(4) ? 2 : RANKS_MAX);
    t->restarts = sim_draw(4) ? 0 : RESTARTS;
    t->hangs = !t->restarts && sim_draw(16) == 0;
    if (t->hangs || sim_draw(4))
        return;
    t->strike.fault = FAULT_EXIT + (enum fault)sim_draw(FAULT_NO_FINALIZE - FAULT_EXIT + 1);
    t->strike.victim = (uint32_t)sim_draw(t->size);
    t->strike.at = sim_draw(program_last_step());
    t->strike.repeats = (uint32_t)sim_draw(t->restarts + 1U);
}

size_t tasks_read(char *out, size_t size)
{
    enum { LINE_MAX_BYTES = 96 };
    size_t length = 0;

    if (!tasks)
        tasks = sim_alloc((sim.s->tasks + 1) * sizeof *tasks);
    while (lines < sim.s->tasks && size - length >= LINE_MAX_BYTES) {
        struct task *t = &tasks[++lines];

        t->size = 1;
        if (sim.s->varied_tasks) {
            draw_fate(t);
            length += (size_t)sprintf(out + length, "-n %u --restarts %u %s", t->size, t->restarts,
                                      t->hangs ? "--timeout 2 --warn-signal USR1@1 " : "");
        }
        length += (size_t)sprintf(out + length, "work\n");
    }
    return length;
}

REPLACE(int, fstat, int fd, struct stat *out)
{
    *out = (struct stat){.st_mode = S_IFIFO};
    return sim.s->tasks && fd == 0 ? 0 : -1;
}

REPLACE(int, task_log_open, const struct options *o, struct successes *successes, struct error *err)
{
    return LOG_FD;
}

bool task_hangs(uint32_t task)
{
    return tasks[task].hangs;
}

/* Ranks that the launcher cannot reach may outlast their task's record, but no next attempt. */
static bool runs(const struct task *t, bool counts_forsaken)
{
    for (size_t i = 0; i < t->size; i++)
        if (t->ranks[i] && !t->ranks[i]->exited &&
            (counts_forsaken || !is_forsaken(t->ranks[i]->daemon)))
            return true;
    return false;
}

bool host_is_sick(uint32_t host)
{
    return sim.s->sick_every && (host + sim.s->seed) % sim.s->sick_every == 0;
}

void tasks_take_notice(struct span line)
{
    sim.result->came_back += memmem(line.ptr, line.len, "has joined", strlen("has joined")) != NULL;
    if (!span_skip(&line, "muster: setting node"))
        return;
    sim.result->set_aside++;
    if (!host_is_sick((uint32_t)strtoul(line.ptr, NULL, 10)))
        sim_wrong("a healthy host is set aside: node%.*s", SPAN_ARG(line));
}

/* WORLD is NULL, or the name of the new run, some of whose ranks may have started already. */
static void begin_again(struct task *t, const char *world)
{
    sim.result->logged_tasks--;
    sim.result->failed_tasks--;
    sim.result->lost_to_sickness -= t->status == SICK_STATUS;
    sim.result->reruns++;
    for (size_t i = 0; i < LENGTH(t->ranks); i++)
        if (t->ranks[i] && t->ranks[i]->world != world)
            t->ranks[i] = NULL;
    t->attempt = 0;
    t->logged = false;
}

void tasks_note_start(struct rank *r)
{
    struct task *t = &tasks[r->task];
    uint32_t busy = 0;

    LIST_FOR_EACH (other, &r->daemon->ranks, struct rank, link)
        busy += !other->exited;
    if (busy > sim.s->each)
        sim_wrong("task %u shares a slot on host %u", r->task, r->daemon->host);
    if (r->size != t->size || r->attempt > t->restarts)
        sim_wrong("task %u has the wrong size, or too many attempts", r->task);
    if (t->logged && !t->status && !is_forsaken(r->daemon))
        sim_wrong("task %u starts after its success was logged", r->task);
    /* A forsaken host may start a rank late, and that is no new run. */
    if (t->logged && t->status && (!is_forsaken(r->daemon) || t->ranks[r->rank]))
        begin_again(t, r->world);
    if (r->attempt < t->attempt || (r->attempt > t->attempt && runs(t, true)))
        sim_wrong("task %u has ranks of two attempts at once", r->task);
    if (r->attempt > t->attempt) {
        memset(t->ranks, 0, sizeof t->ranks);
        t->attempt = (uint8_t)r->attempt;
    }
    if (t->ranks[r->rank])
        sim_wrong("rank %u of task %u was started twice", r->rank, r->task);
    t->ranks[r->rank] = r;
    if (t->strike.fault && r->rank == t->strike.victim && r->attempt <= t->strike.repeats)
        r->strike = &t->strike;
}

static struct span field(struct span record, const char *name)
{
    const char *at = memmem(record.ptr, record.len, name, strlen(name));

    if (!at)
        sim_wrong("a record of the task log has no %s", name);
    span_take(&record, (size_t)(at - record.ptr) + strlen(name));
    return span_trim(record);
}

static uint32_t number(struct span record, const char *name)
{
    return (uint32_t)strtoul(field(record, name).ptr, NULL, 10);
}

static bool is_lost(uint32_t host)
{
    return sim.hosts[host].was_lost ||
           (sim.hosts[host].daemon && is_forsaken(sim.hosts[host].daemon));
}

static bool was_on(struct span record, bool (*is_such)(uint32_t host))
{
    struct span rest = field(record, "\"hosts\":"), hosts = span_cut(&rest, ']');

    while (span_has(hosts, 'e')) {
        span_cut(&hosts, 'e');
        if (is_such((uint32_t)strtoul(hosts.ptr, NULL, 10)))
            return true;
    }
    return false;
}

uint32_t tasks_slots_left(void)
{
    uint32_t slots = 0;

    for (uint32_t host = 0; host < sim.s->hosts; host++)
        slots += is_lost(host) ? 0 : sim.s->each;
    return slots;
}

static bool is_true(const struct task *t, uint32_t status, struct span record)
{
    const struct rank *victim = t->ranks[t->strike.victim];
    bool fits = t->size <= tasks_slots_left();
    bool interrupted = sim.s->strikes[0].fault == FAULT_INTERRUPT && sim.result->struck[0];
    bool is_last = !fits || interrupted || number(record, "\"restarts\":") == t->restarts;
    uint32_t finished = 0;

    for (size_t i = 0; i < t->size; i++)
        finished += t->ranks[i] && t->ranks[i]->finished;
    if (status == 0)
        return finished == t->size;
    if (status == fault_status(FAULT_INTERRUPT))
        return interrupted;
    if (status == SICK_STATUS)
        return is_last && was_on(record, host_is_sick);
    if (status == STATUS_TIMEOUT)
        return t->hangs;
    if (status == STATUS_MUSTER)
        return !fits || (was_on(record, is_lost) && (is_last || finished == t->size));
    return is_last && victim && victim->misbehaved && status == fault_status(t->strike.fault);
}

void tasks_take_record(struct span record)
{
    uint32_t line = number(record, "\"line\":"), status = number(record, "\"status\":");

    trace("%.*s", SPAN_ARG(record));
    /* A task that runs again may fail, run out of time or be interrupted before any of its ranks
     * starts. */
    if (line && line <= lines && tasks[line].logged && tasks[line].status &&
        (status == STATUS_MUSTER || status == STATUS_TIMEOUT ||
         status == fault_status(FAULT_INTERRUPT)))
        begin_again(&tasks[line], NULL);
    if (line == 0 || line > lines || tasks[line].logged)
        sim_wrong("task %u is logged twice, or was never given", line);
    if (runs(&tasks[line], false))
        sim_wrong("task %u is logged while it runs", line);
    if (!is_true(&tasks[line], status, record))
        sim_wrong("task %u has status %u for no true reason: %.*s", line, status,
                  SPAN_ARG(field(record, "\"cause\":")));
    tasks[line].logged = true;
    tasks[line].status = (uint8_t)status;
    sim.result->lost_to_sickness += status == SICK_STATUS;
    sim.result->failed_tasks += status != 0;
    sim.result->logged_tasks++;
}
