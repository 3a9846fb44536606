#include "wrapper/main.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/env.h"
#include "base/log.h"
#include "cli/parse.h"
#include "cli/table.h"
#include "placement/allocation.h"
#include "rank/affinity.h"
#include "rank/variables.h"
#include "wrapper/terminal.h"

enum { TORCH_PORT = 29500 };

/* The variables in which each launcher tells a rank its place. The first row that is set wins, so
 * Slurm comes last: the other launchers may run inside a Slurm step. */
static const char *const launchers[][FACT_COUNT] = {
    {"MUSTER_RANK", "MUSTER_SIZE", "MUSTER_LOCAL_RANK", "MUSTER_LOCAL_SIZE", "MUSTER_NODE_RANK",
     "MUSTER_NODES"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", NULL, "SLURM_NODEID",
     "SLURM_STEP_NUM_NODES"},
};

static uint32_t number_in(const char *variable)
{
    const char *text = variable ? getenv(variable) : NULL;
    uint32_t value = FACT_UNKNOWN;

    if (text)
        span_u32(span_of(text), FACT_UNKNOWN, &value);
    return value;
}

/* srun gives the number of ranks on this host only within a list for the whole step. Reads that
 * list, and also sets a default address and port for PyTorch's rendezvous. */
static void learn_from_step(uint32_t facts[FACT_COUNT], struct strv *env)
{
    const char *nodes = getenv("SLURM_STEP_NODELIST"), *tasks = getenv("SLURM_STEP_TASKS_PER_NODE");
    struct hosts hosts = {0};
    struct error ignored;

    if (nodes && tasks && allocation_read_slurm(nodes, tasks, &hosts, &ignored) &&
        facts[FACT_NODE_RANK] < hosts.count) {
        uint32_t step = number_in("SLURM_JOB_ID") * 16 + number_in("SLURM_STEP_ID");

        facts[FACT_LOCAL_SIZE] = hosts.v[facts[FACT_NODE_RANK]].slots;
        env_default_master(env, hosts.v[0].name, (uint16_t)(20000 + step % 10000));
    }
    hosts_fini(&hosts);
}

static bool identify(uint32_t facts[FACT_COUNT], struct strv *env, struct error *err)
{
    for (size_t i = 0; i < LENGTH(launchers); i++) {
        for (enum rank_fact fact = 0; fact < FACT_COUNT; fact++)
            facts[fact] = number_in(launchers[i][fact]);
        if (!launchers[i][FACT_LOCAL_SIZE])
            learn_from_step(facts, env);

        uint32_t rank = facts[FACT_RANK], size = facts[FACT_SIZE], here = facts[FACT_LOCAL_SIZE];
        if (size > MAX_RANKS || rank >= size || here > size || facts[FACT_LOCAL_RANK] >= here)
            continue;
        /* Hydra and Open MPI give no host index. It can be derived if the ranks appear to be placed
         * in equal blocks. */
        if (facts[FACT_NODES] == FACT_UNKNOWN && size % here == 0 &&
            rank % here == facts[FACT_LOCAL_RANK]) {
            facts[FACT_NODE_RANK] = rank / here;
            facts[FACT_NODES] = size / here;
        }
        if (here == size)
            env_default_master(env, "127.0.0.1", TORCH_PORT);
        return true;
    }
    fail(err, "no launcher has said which rank this is");
    return hint(err, "start muster-rank with srun, mpiexec, mpirun or muster");
}

static bool parse(struct options *o, char **argv, const struct strv *env, struct error *err)
{
    options_init(o, &wrapper_syntax, env);
    if (!parse_variables(o, "", err) || !parse_words(o, argv, err) ||
        !binding_settle(&o->binding, &o->mapping, err))
        return false;
    return options_app(o)->argv.count || fail(err, "no program was given; see muster-rank --help");
}

static bool bind_self(const struct binding *b, const uint32_t facts[FACT_COUNT], struct strv *env,
                      struct error *err)
{
    struct host_affinity host;
    struct cpus allowed;
    struct affinity own;
    struct buf text = {0};

    cpus_allowed(&allowed);

    bool placed =
        host_affinity_init(&host, "", &allowed, b, false, facts[FACT_LOCAL_SIZE], env, err) &&
        affinity_assign(&host, facts[FACT_LOCAL_RANK], NULL, &own, env, err);
    if (placed && own.bound && sched_setaffinity(0, sizeof own.cpus, own.cpus.words) < 0)
        placed = fail(err, "cannot bind: %s", explain(errno));
    if (placed && own.memory.policy && !memory_apply(&own.memory, &(struct thread_memory){0}))
        placed = fail(err, "cannot bind memory: %s", explain(errno));
    if (placed && facts[FACT_LOCAL_RANK] == 0 && !host_affinity_check(&host, NULL, err))
        notice("on %s, %s", env_get(env, "MUSTER_HOSTNAME"), err->cause);
    if (placed && b->report) {
        affinity_describe(&host, &own, env, &text);
        notice("rank %u on %s %s", facts[FACT_RANK], env_get(env, "MUSTER_HOSTNAME"),
               buf_string(&text));
    }
    buf_fini(&text);
    host_affinity_fini(&host);
    return placed;
}

int wrapper_main(int argc, char **argv)
{
    char host[HOST_NAME_MAX + 1] = "";
    static struct options o;
    struct buf help = {0};
    struct rank_env e = {0};
    uint32_t facts[FACT_COUNT];
    struct error err;

    strv_add_all(&e.env, environ);

    bool parsed = parse(&o, argv + 1, &e.env, &err);
    char **program = options_app(&o)->argv.v;
    if (o.help) {
        syntax_help(&wrapper_syntax, &help);
        return fputs(buf_string(&help), stdout) < 0;
    }
    if (parsed && o.on_terminal)
        return terminal_run(program);
    gethostname(host, sizeof host);
    env_default(&e.env, "MUSTER_HOSTNAME", host);
    if (!parsed || !identify(facts, &e.env, &err) || !bind_self(&o.binding, facts, &e.env, &err))
        return error_print(&err);
    rank_env_prepare(&e, facts, false);

    execvpe(program[0], program, rank_env_pack(&e, facts, NULL, &(struct buf){0}));
    int error = errno;
    fail(&err, "cannot run %s on %s: %s", program[0], host, explain(error));
    err.status = error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    return error_print(&err);
}
