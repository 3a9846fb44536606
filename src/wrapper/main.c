#include "wrapper/main.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/env.h"
#include "base/log.h"
#include "job/allocation.h"
#include "rank/affinity.h"
#include "rank/variables.h"

enum { TORCH_PORT = 29500 };

static const char usage[] =
    "Usage: muster-rank [OPTION...] PROGRAM [ARGUMENT...]\n"
    "Under srun, Hydra, Open MPI or muster: prepares this rank, and becomes PROGRAM.\n\n"
    "  --bind-to WHAT      none, hwthread, core, numa or socket\n"
    "  --map-by WHAT       spread ranks over those; :PE=N gives each N cores\n"
    "  --gpus-per-rank N   divide the host's GPUs among its ranks\n"
    "  --report-bindings   say what this rank was given\n";

/* Innermost first: the others may run inside a Slurm step. */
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

/* srun gives the host's count only within a list for the whole step. */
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
        /* Hydra and Open MPI do not number hosts, but equal blocks of ranks do. */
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

static bool apply(struct binding *b, struct mapping *m, struct span name, const char *value,
                  struct error *err)
{
    if (span_is(name, "report-bindings")) {
        b->report = true;
        return true;
    }
    if (!span_among(name, "bind-to map-by gpus-per-rank"))
        return fail(err, "unknown option --%.*s; see muster-rank --help", SPAN_ARG(name));
    if (!value)
        return fail(err, "--%.*s needs a value", SPAN_ARG(name));
    if (span_is(name, "map-by"))
        return binding_parse_map_by(b, m, span_of(value), err);
    if (span_is(name, "bind-to")) {
        m->bind_given = true;
        return binding_parse_bind_to(b, span_of(value), err);
    }
    return span_u32(span_of(value), MAX_CPUS, &b->gpus) ||
           fail(err, "'%s' is not a number of GPUs", value);
}

/* Returns where the program starts, or NULL. */
static char **parse(char **argv, struct binding *b, struct error *err)
{
    static const char *const from_env[][2] = {{"bind-to", "MUSTER_BIND_TO"},
                                              {"map-by", "MUSTER_MAP_BY"},
                                              {"gpus-per-rank", "MUSTER_GPUS_PER_RANK"}};
    struct mapping m = {0};

    for (size_t i = 0; i < LENGTH(from_env); i++) {
        const char *value = getenv(from_env[i][1]);

        if (value && !apply(b, &m, span_of(from_env[i][0]), value, err))
            return NULL;
    }
    while (*argv && **argv == '-') {
        const char *word = *argv++, *equals = strchr(word, '=');
        struct span name = env_name(word + strspn(word, "-"));

        if (name.len == 0)
            break;

        bool separate = !equals && *argv && !span_is(name, "report-bindings");
        if (!apply(b, &m, name, equals ? equals + 1 : separate ? *argv++ : NULL, err))
            return NULL;
    }
    binding_settle(b, &m);
    if (!*argv)
        fail(err, "no program was given; see muster-rank --help");
    return *argv ? argv : NULL;
}

static bool take_seat(const struct binding *b, const uint32_t facts[FACT_COUNT], struct strv *env,
                      struct error *err)
{
    struct host_affinity seating;
    struct cpus allowed;
    struct affinity seat;
    struct buf text = {0};

    cpus_allowed(&allowed);

    bool seated =
        host_affinity_init(&seating, "", &allowed, b, false, facts[FACT_LOCAL_SIZE], env, err) &&
        affinity_assign(&seating, facts[FACT_LOCAL_RANK], NULL, &seat, env, err);
    if (seated && seat.bound && sched_setaffinity(0, sizeof seat.cpus, seat.cpus.words) < 0)
        seated = fail(err, "cannot bind: %s", explain(errno));
    if (seated && b->report) {
        affinity_describe(&seating, &seat, env, &text);
        notice("rank %u on %s %s", facts[FACT_RANK], env_get(env, "MUSTER_HOSTNAME"),
               buf_string(&text));
    }
    buf_fini(&text);
    host_affinity_fini(&seating);
    return seated;
}

int wrapper_main(int argc, char **argv)
{
    char host[HOST_NAME_MAX + 1] = "";
    struct binding binding = {0};
    struct rank_env e = {0};
    uint32_t facts[FACT_COUNT];
    struct error err;

    if (argc > 1 && span_among(span_of(argv[1]), "-h --help"))
        return fputs(usage, stdout) < 0;

    char **program = parse(argv + 1, &binding, &err);
    strv_add_all(&e.env, environ);
    gethostname(host, sizeof host);
    env_default(&e.env, "MUSTER_HOSTNAME", host);
    if (!program || !identify(facts, &e.env, &err) || !take_seat(&binding, facts, &e.env, &err))
        return error_print(&err);
    rank_env_prepare(&e, facts, false);

    execvpe(program[0], program, e.env.v);
    int error = errno;
    fail(&err, "cannot run %s on %s: %s", program[0], host, explain(error));
    err.status = error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    return error_print(&err);
}
