#include "boot/agent/logins.h"

#include <unistd.h>

#include "base/env.h"
#include "base/log.h"
#include "base/worker.h"
#include "boot/agent/login.h"
#include "boot/agent/slurm.h"
#include "placement/slurm_job.h"

/* Agents started in one turn of the loop, so that the first daemons are answered meanwhile. */
enum { STARTS_PER_TURN = 8 };

/* A run of scontrol on a worker thread. LOGINS becomes NULL if they are freed before it ends. */
struct slurm_query {
    struct logins *logins;
    struct buf answer;
};

struct logins {
    struct login_context context; /* must be first: settled() is given a pointer to it */
    struct slurm_steps steps;
    struct slurm_query *query; /* no login starts while there is one */

    struct login_host **hosts;
    size_t nhosts, next; /* a queue; the hosts before NEXT have had their logins started */
    struct table by_number;
    struct login **started;
    size_t nstarted, under_way;
    struct timer turn;
};

static bool uses_steps(const struct logins *l)
{
    return l->context.config->agent_kind == AGENT_SLURM;
}

/* Moves all queued hosts that belong in STEP to the front of the queue, and returns their count. */
static size_t gather_step(struct logins *l, const struct slurm_step *step)
{
    size_t end = l->next;

    for (size_t i = l->next; i < l->nhosts; i++) {
        struct login_host *host = l->hosts[i];

        if (slurm_step_of(&l->steps, host->name) == step) {
            l->hosts[i] = l->hosts[end];
            l->hosts[end++] = host;
        }
    }
    return end - l->next;
}

static void start_next(struct logins *l)
{
    const struct slurm_step *step =
        uses_steps(l) ? slurm_step_of(&l->steps, l->hosts[l->next]->name) : NULL;
    size_t count = step ? gather_step(l, step) : 1;
    struct login *login = login_new(&l->context, l->hosts + l->next, count, step);

    l->next += count;
    l->under_way++;
    *PUSH(l->started, l->nstarted) = login;
    login_start(login);
}

static void take_turns(void *ctx)
{
    struct logins *l = ctx;
    uint32_t fanout = l->context.config->fanout;

    for (int started = 0; !l->query && l->next < l->nhosts && l->under_way < fanout; started++) {
        if (started == STARTS_PER_TURN) {
            timer_start(&l->turn, l->context.loop, 0, take_turns, l);
            return;
        }
        start_next(l);
    }
}

static void settled(void *ctx)
{
    struct logins *l = ctx;

    l->under_way--;
    timer_start(&l->turn, l->context.loop, 0, take_turns, l);
}

static void starved(void *ctx, int errnum)
{
    struct logins *l = ctx;
    struct error why;

    fail(&why, "cannot accept its call: %s", explain(errnum));
    for (size_t i = 0; i < l->nstarted; i++)
        login_fail(l->started[i], &why);
}

static void ask_slurm(void *ctx)
{
    struct slurm_query *query = ctx;
    struct strv env = strv_view(environ);

    slurm_job_show(&env, &query->answer);
}

static void slurm_answered(void *ctx)
{
    struct slurm_query *query = ctx;
    struct logins *l = query->logins;
    struct strv env = strv_view(environ);

    if (l) {
        if (!slurm_steps_read(&l->steps, &env, buf_span(&query->answer)))
            notice("`scontrol show job -d` did not say what this job holds, so hosts may get only "
                   "some of their GPUs");
        l->query = NULL;
        timer_start(&l->turn, l->context.loop, 0, take_turns, l);
    }
    buf_fini(&query->answer);
    free(query);
}

static void plan_steps(struct logins *l)
{
    struct strv env = strv_view(environ);

    slurm_steps_init(&l->steps, &env);
    /* If the job has lost a node already, srun refuses any step that names it. The answer leaves
     * such nodes out, so they get a step of their own, and only that step fails. */
    if (l->context.config->resilient)
        slurm_steps_outlive_nodes(&l->steps);
    if (!slurm_must_ask(&l->steps, &env) &&
        !(l->context.config->resilient && env_get(&env, "SLURM_JOB_ID")))
        return;
    trace("asking scontrol what the job holds on each host");
    l->query = NEW(struct slurm_query);
    l->query->logins = l;
    worker_run(l->context.loop, ask_slurm, slurm_answered, l->query);
}

struct logins *logins_new(struct loop *loop, const struct tree_config *config,
                          const struct interfaces *interfaces, const struct arrival_ops *ops,
                          void *ctx)
{
    static const struct acceptor_ops calls = {.is_valid = login_ticket_is_valid,
                                              .called_before_key = login_called_before_key,
                                              .confirm = login_confirm,
                                              .admit = login_admit,
                                              .starved = starved};
    struct logins *l = NEW(struct logins);

    l->context = (struct login_context){
        .loop = loop, .config = config, .ops = ops, .ctx = ctx, .settled = settled};
    commands_init(&l->context.commands, config);
    acceptor_init(&l->context.acceptor, config, interfaces, &calls, l);
    if (uses_steps(l))
        plan_steps(l);
    return l;
}

void logins_add(struct logins *l, uint32_t number, const char *name, uint32_t patience_ms)
{
    struct login_host *host = NEW(struct login_host);

    *host = (struct login_host){.number = number, .patience_ms = patience_ms, .name = name};
    *PUSH(l->hosts, l->nhosts) = host;
    table_put(&l->by_number, BYTES_OF(number), host);
    timer_start(&l->turn, l->context.loop, 0, take_turns, l);
}

void logins_cancel(struct logins *l)
{
    l->next = l->nhosts;
    for (size_t i = 0; i < l->nstarted; i++)
        login_cancel(l->started[i]);
}

void logins_release(struct logins *l, uint32_t number)
{
    struct login_host *host = table_get(&l->by_number, BYTES_OF(number));

    if (host)
        login_release(host);
}

bool logins_are_over(const struct logins *l)
{
    if (l->next < l->nhosts || l->under_way)
        return false;
    for (size_t i = l->nstarted; i--;)
        if (login_runs_agent(l->started[i]))
            return false;
    return true;
}

const char *logins_last_words(struct logins *l, uint32_t number)
{
    const struct login_host *host = table_get(&l->by_number, BYTES_OF(number));

    return host && host->login ? login_last_words(host->login) : "";
}

void logins_free(struct logins *l)
{
    if (!l)
        return;
    if (l->query)
        l->query->logins = NULL;
    acceptor_fini(&l->context.acceptor);
    for (size_t i = 0; i < l->nstarted; i++)
        login_free(l->started[i]);
    for (size_t i = 0; i < l->nhosts; i++)
        free(l->hosts[i]);
    free(l->started);
    free(l->hosts);
    table_fini(&l->by_number, NULL);
    timer_stop(&l->turn);
    slurm_steps_fini(&l->steps);
    commands_fini(&l->context.commands);
    free(l);
}
