#include "hosts/trial.h"

#include <string.h>

#include "blame/words.h"
#include "placement/host_set.h"
#include "plan/naming.h"
#include "plan/place.h"

static uint32_t id_of(const struct trial *t)
{
    return (uint32_t)(MAX_JOBS - t->hosts[0]) << WORLD_BITS;
}

uint32_t trial_leader(const struct message *m)
{
    uint32_t number = m->world >> WORLD_BITS;

    return number > LAST_JOB_BEFORE_TRIALS ? MAX_JOBS - number : NO_HOST;
}

static void tell_hosts(const struct trial *t, struct message m)
{
    struct buf hosts = {0};

    host_set_add(&hosts, MIN(t->hosts[0], t->hosts[t->nhosts - 1]), 1);
    host_set_add(&hosts, MAX(t->hosts[0], t->hosts[1]), t->nhosts == 2);
    m.hosts = buf_span(&hosts);
    fleet_send(t->fleet, &m);
    buf_fini(&hosts);
}

/* The command gets the job's variables and limits, and all of the host's CPUs and GPUs. A host
 * ignores a repeat of any of these messages. */
static void send_state(const struct trial *t)
{
    const struct job_config *job = &t->fleet->plan->job;
    struct job_config config = {.env = job->env,
                                .overrides = job->overrides,
                                .exports = job->exports,
                                .directory = job->directory,
                                .tmpdir = job->tmpdir,
                                .net = job->net,
                                .limits = job->limits,
                                .leaves_threads = true,
                                .stdin_rank = NO_RANK,
                                .pty = PTY_NEVER,
                                .merge_stderr = true,
                                .is_task = true,
                                .is_check = true};
    struct buf payload = {0};

    job_config_encode(&config, &payload);
    tell_hosts(t,
               (struct message){.type = MSG_JOB, .world = id_of(t), .payload = buf_span(&payload)});
    tell_hosts(t, message_of_world(t->world));
    buf_fini(&payload);
}

static void send_end(const struct trial *t)
{
    tell_hosts(t, (struct message){.type = MSG_END, .world = id_of(t), .end = {.at_once = true}});
}

/* Takes FAILURE, which is NULL for a pass. Only the first call counts. */
static void end_take(struct trial *t, char *failure)
{
    if (t->stage != TRIAL_RUNNING) {
        free(failure);
        return;
    }
    t->stage = TRIAL_ENDING;
    t->failure = failure;
    timer_stop(&t->deadline);
    send_end(t);
}

static void out_of_time(void *ctx)
{
    struct trial *t = ctx;

    end_take(t, xformat("outlasted the --launch-timeout of %g s",
                        t->fleet->plan->tree.launch_ms / 1000.0));
}

static struct world *place(const struct trial *t, const char *command, struct error *err)
{
    const struct plan *whole = t->fleet->plan;
    const struct app *program = whole->options->apps.v;
    char *argv[] = {"/bin/sh", "-c", (char *)command, NULL};
    struct app app = {.argv = strv_view(argv),
                      .env = program->env,
                      .directory = program->directory,
                      .count = (uint32_t)t->nhosts};
    struct options options = {.apps = {&app, 1}, .stdin_rank = NO_RANK};
    struct plan plan = {.options = &options, .job = {.net = whole->job.net}};
    struct host_info info[2];

    for (size_t i = 0; i < t->nhosts; i++) {
        hosts_add(&plan.hosts,
                  &(struct host){.name = t->fleet->roster.names.v[t->hosts[i]], .slots = 1}, err);
        info[i] = t->fleet->roster.info[t->hosts[i]];
    }

    struct world *w = place_first_world(&plan, info, err);

    hosts_fini(&plan.hosts);
    if (!w)
        return NULL;

    struct naming naming;

    placement_renumber(&w->placement, t->hosts);
    w->id = id_of(t) + 1;
    naming_init(&naming);
    naming_apply(&naming, w);
    return w;
}

struct trial *trial_start(struct fleet *fleet, const char *command, uint32_t first, uint32_t second)
{
    struct trial *t = NEW(struct trial);
    size_t count = second == NO_HOST ? 1 : 2;
    struct error why;

    *t = (struct trial){.fleet = fleet, .hosts = {first, second}, .nhosts = count};
    t->running = (uint8_t)((1U << count) - 1);
    memset(t->owed, END_ANSWERS, count);
    if (!(t->world = place(t, command, &why))) {
        t->failure = xformat("could not start: %s", why.cause);
        t->stage = TRIAL_OVER;
        return t;
    }
    send_state(t);
    if (fleet->plan->tree.launch_ms)
        timer_start(&t->deadline, fleet->loop, fleet->plan->tree.launch_ms, out_of_time, t);
    return t;
}

void trial_free(struct trial *t)
{
    timer_stop(&t->deadline);
    world_free(t->world);
    free(t->failure);
    buf_fini(&t->words);
    free(t);
}

/* Takes a message as far as it concerns the trial's host number I. */
static void take_for_host(struct trial *t, size_t i, const struct message *m)
{
    if (m->type == MSG_LOST && host_set_has(m->hosts, t->hosts[i])) {
        t->owed[i] = 0;
        end_take(t, xformat("lost %s", t->fleet->roster.names.v[t->hosts[i]]));
    } else if (m->type == MSG_REATTACHED && host_set_has(m->hosts, t->hosts[i])) {
        (t->stage == TRIAL_RUNNING ? send_state : send_end)(t);
    } else if (m->type == MSG_EXIT && m->host == t->hosts[i]) {
        t->running &= (uint8_t) ~(1U << i);
        if (m->exit.wait_status)
            end_take(t, xstrdup(describe_wait_status((int)m->exit.wait_status)));
        else if (!t->running)
            end_take(t, NULL);
    } else if ((m->type == MSG_STDOUT_END || m->type == MSG_STDERR_END) && m->world == id_of(t)) {
        if (m->host == t->hosts[i] && t->owed[i])
            t->owed[i]--;
    }
}

void trial_take(struct trial *t, const struct message *m)
{
    if (t->stage == TRIAL_OVER)
        return;
    for (size_t i = 0; i < t->nhosts; i++)
        take_for_host(t, i, m);
    if (m->type == MSG_STDOUT || m->type == MSG_STDERR)
        tail_add(&t->words, m->output.bytes, LAST_WORDS_MAX);
    else if (m->type == MSG_FAIL)
        end_take(t, xformat("could not start: %.*s", SPAN_ARG(m->error.cause)));
    else if (m->type == MSG_ABORT)
        end_take(t, xformat("called MPI_Abort with code %d", (int)m->abort.code));
    else if (m->type == MSG_DESERTED)
        end_take(t, xstrdup("exited while its peer waited for it"));
    if (t->stage == TRIAL_ENDING && !t->owed[0] && !t->owed[1]) {
        tell_hosts(t, (struct message){.type = MSG_FORGET, .world = id_of(t)});
        t->stage = TRIAL_OVER;
    }
}
