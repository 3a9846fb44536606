/* This follows torch/distributed/run.py, of PyTorch 1.13 to 2.14. */
#include "cli/torchrun.h"

#include <string.h>
#include <unistd.h>

#include "base/env.h"
#include "base/file.h"
#include "cli/options.h"
#include "cli/parse.h"
#include "cli/table.h"
#include "cli/torchrun_logs.h"
#include "cli/torchrun_nodes.h"
#include "link/key.h"
#include "placement/environment.h"
#include "rank/cpus.h"
#include "rank/gpus.h"

#define USUAL_SIGNALS "SIGTERM,SIGINT,SIGHUP,SIGQUIT"

enum { GRACE_MS = 30000 };

static bool set_start_method(struct options *o, char *const *values, struct error *err)
{
    /* The method matters only where torchrun calls a Python function, which muster never does. */
    return span_among(span_of(values[0]), "spawn fork forkserver") ||
           fail(err, "'%s' is not spawn, fork or forkserver", values[0]);
}

static bool set_event_handler(struct options *o, char *const *values, struct error *err)
{
    if (strcmp(values[0], "null") != 0)
        options_warn(o, "ignoring --event-log-handler: -v and --report show the job's events");
    return true;
}

static bool set_logs_specs(struct options *o, char *const *values, struct error *err)
{
    return strcmp(values[0], "default") == 0 ||
           fail(err, "'%s' is a Python plug-in, which muster cannot load", values[0]);
}

/* clang-format off */
static const struct option torchrun_options[] = {
    {"--nnodes", "N|MIN:MAX", OPTION_TEXT, "how many hosts run this command (default: 1)",
     AT(torchrun.nodes), .heading = "What runs where"},
    {"--nproc-per-node", "N", OPTION_TEXT, "ranks here: N (default: 1), gpu, cpu or auto",
     AT(torchrun.per_node)},
    {"--module -m", NULL, OPTION_FLAG, "SCRIPT is a module, as for python -m", AT(torchrun.module)},
    {"--no-python", NULL, OPTION_FLAG, "SCRIPT is a program", AT(torchrun.no_python)},
    {"--run-path", NULL, OPTION_FLAG, "SCRIPT is a script, whatever those two say", AT(torchrun.run_path)},
    {"--role", "NAME", OPTION_TEXT, "the ranks' ROLE_NAME", AT(torchrun.role)},
    {"--virtual-local-rank", NULL, OPTION_FLAG, "each rank sees one GPU, and LOCAL_RANK=0",
     AT(torchrun.virtual_rank)},

    {"--standalone", NULL, OPTION_FLAG, "run on this host alone", AT(torchrun.standalone),
     .heading = "How the hosts meet"},
    {"--rdzv-backend", "NAME", OPTION_TEXT, "static (default) or c10d", AT(torchrun.backend)},
    {"--rdzv-endpoint", "HOST:PORT", OPTION_ANY_TEXT, "one of the hosts, which becomes node 0",
     AT(torchrun.endpoint)},
    {"--rdzv-id", "ID", OPTION_ANY_TEXT, "a name that they must all give", AT(torchrun.id)},
    {"--rdzv-conf", "KEY=VALUE,...", OPTION_ANY_TEXT, "join_timeout, is_host and the like", AT(torchrun.conf)},
    {"--master-addr", "HOST", OPTION_TEXT, "static: node 0", AT(torchrun.master_address)},
    {"--master-port", "PORT", OPTION_NUMBER, "  the store's port; muster's is 100 below it",
     AT(torchrun.master_port), UINT16_MAX},
    {"--node-rank", "I", OPTION_NUMBER, "  this host's number", AT(torchrun.node_rank), MAX_HOSTS - 1},

    {"--max-restarts", "N", OPTION_NUMBER, "start a failed job again, up to N times", AT(restarts), 100000,
     .heading = "When things go wrong"},
    {"--shutdown-timeout", "S", OPTION_SECONDS, "from SIGTERM to SIGKILL (default: 30)", AT(grace_ms)},

    {"--log-dir", "DIR", OPTION_ANY_TEXT, "where the ranks' log files go", AT(torchrun.log_dir),
     .heading = "Output"},
    {"--redirects -r", "STREAMS", OPTION_TEXT, "to files: 1 stdout, 2 stderr, 3 both, or 0:1,1:3",
     AT(torchrun.redirects)},
    {"--tee -t", "STREAMS", OPTION_TEXT, "to files and, tagged, to the console", AT(torchrun.tee)},
    {"--local-ranks-filter", "LIST", OPTION_ANY_TEXT, "only these ranks write to the console",
     AT(torchrun.shown_ranks)},
    {"--log-line-prefix-template", "TEXT", OPTION_ANY_TEXT, "--tee's tag, such as '${hostname}:${rank}: '",
     AT(torchrun.tag)},

    {"--start-method", "NAME", OPTION_CUSTOM, .set = set_start_method},
    {"--monitor-interval", "SECONDS", .kind = OPTION_IGNORED}, /* an exit is seen at once */
    {"--event-log-handler", "NAME", OPTION_CUSTOM, .set = set_event_handler},
    {"--logs-specs", "NAME", OPTION_CUSTOM, .set = set_logs_specs, .no_variable = true},
    {"--signals-to-handle", "LIST", OPTION_TEXT, AT(torchrun.signals)},
    {"--local-addr", "ADDRESS", OPTION_WARNED,
     "muster finds an address that the hosts can reach, and --net names a network"},
    {"--numa-binding", "MODE", OPTION_WARNED, "use --bind-to numa, with --virtual-local-rank for GPUs",
     .no_variable = true},
    {"--duplicate-stdout-filters", "LIST", OPTION_WARNED, "muster writes no filtered log"},
    {"--duplicate-stderr-filters", "LIST", OPTION_WARNED, "muster writes no filtered log"},
    {0},
};
/* clang-format on */

static const struct syntax torchrun_syntax = {
    "torchrun",
    "Usage: torchrun [OPTION...] SCRIPT [ARGUMENT...]\n"
    "This is muster, with the options of PyTorch's launcher.\n",
    "Options also read PET_<OPTION>. muster(1) has the rest, and muster's own.\n"
    "Several hosts need a key. `torchrun --keygen FILE` makes one; give it to each\n"
    "as --key FILE, MUSTER_KEY=FILE or MUSTER_SECRET=CONTENTS.\n",
    (const struct option *const[]){torchrun_options, own_options, NULL},
    (const struct option *const[]){own_options, NULL},
    "PET_",
    ONE_PROGRAM,
    .like_argparse = true,
};

/* torchrun runs ranks only on the host where it was started, so muster's options for placing ranks
 * elsewhere are refused on the command line, and ignored in variables and files. */
static bool drop_other_placement(struct options *o, struct error *err)
{
    static const char *const names[] = {"-n",       "-H",        "--hostfile", "--ppn",  "--nodes",
                                        "--spares", "--connect", "--pool",     "--tasks"};

    for (size_t i = 0; i < LENGTH(names); i++) {
        const struct origin *given = options_origin(o, names[i]);

        if (given && given->level == FROM_COMMAND_LINE)
            return fail(err, "%s is not for torchrun, which has --nnodes and --nproc-per-node",
                        given->source);
        if (given && given->level == FROM_VARIABLE)
            options_warn(o, "ignoring %s: torchrun has --nnodes and --nproc-per-node",
                         given->source);
    }
    xreplace(&options_app(o)->hosts, NULL);
    xreplace(&o->hostfile, NULL);
    options_app(o)->count = o->spares = o->connect = 0;
    return true;
}

static bool count_ranks(struct options *o, struct error *err)
{
    const char *text = o->torchrun.per_node ? o->torchrun.per_node : "1";
    struct span word = span_trim(span_of(text));
    uint32_t *count = &o->mapping.per_host;
    struct cpus cpus;
    struct gpus gpus = {0};

    *count = 0;
    if (span_among(word, "gpu xpu auto")) {
        gpus_find(&gpus, "", o->environment);
        *count = (uint32_t)gpus.count;
        gpus_fini(&gpus);
    }
    if (span_among(word, "cpu auto") && !*count) {
        if (gpus.inaccessible)
            options_warn(o, "--nproc-per-node auto counts CPUs here: NVIDIA's driver lists GPUs, "
                            "but their files in /dev are missing or closed to this process");
        cpus_allowed(&cpus);
        *count = cpus_count(&cpus);
    }
    if (*count || (span_u32(word, MAX_LOCAL_RANKS, count) && *count))
        return true;
    if (span_among(word, "gpu xpu"))
        return fail(err, "--nproc-per-node is %s, and this host has no GPU that muster can open",
                    text);
    return fail(err, "--nproc-per-node: '%s' is not gpu, xpu, cpu, auto or a number from 1 to %d",
                text, MAX_LOCAL_RANKS);
}

/* PyTorch's torchrun runs scripts with its own interpreter. The nearest thing for muster is the
 * python3 beside the torchrun link, if NAME is a path to the link. The caller frees the result. */
static char *find_python(struct options *o, const char *name)
{
    const char *named = options_getenv(o, "PYTHON_EXEC"), *base = file_base_name(name);

    if (named && *named)
        return xstrdup(named);

    char *beside = xformat("%.*spython3", (int)(base - name), name);
    if (strcmp(base, "torchrun") != 0 || access(beside, X_OK) < 0)
        xreplace(&beside, "python3");
    return beside;
}

static bool make_command(struct options *o, const char *name, struct error *err)
{
    const struct torchrun *t = &o->torchrun;
    struct strv *script = &options_app(o)->argv, command = {0};

    if (t->no_python && !t->run_path)
        return !t->module || fail(err, "--no-python and --module contradict each other");
    strv_add_take(&command, find_python(o, name));
    strv_add(&command, "-u");
    if (t->module && !t->run_path)
        strv_add(&command, "-m");
    strv_add_all(&command, script->v);
    strv_fini(script);
    *script = command;
    return true;
}

static void choose_run_id(struct options *o)
{
    struct torchrun *t = &o->torchrun;

    if (t->standalone || (!t->id && !o->join && !t->endpoint && !t->master_port)) {
        char *hex = random_hex(16);

        free(t->id);
        t->id = xformat("%.8s-%.4s-4%.3s-8%.3s-%.12s", hex, hex + 8, hex + 13, hex + 17, hex + 20);
        free(hex);
    } else if (!t->id) {
        t->id = xstrdup("none");
    }
}

/* Sets the variables that only torchrun gives a rank. RANK and its like are in rank/variables.c. */
static void set_variables(struct options *o)
{
    const struct torchrun *t = &o->torchrun;
    const struct strv *inherited = o->environment;
    const char *opt_out = options_getenv(o, "TORCH_DISABLE_SHARE_RDZV_TCP_STORE");

    env_set(&o->env, "ROLE_NAME", t->role ? t->role : "default");
    env_set(&o->env, "TORCHELASTIC_RUN_ID", t->id);
    /* With True, daemon/torch_server.h serves the store. With False, rank 0 does. */
    env_set(&o->env, "TORCHELASTIC_USE_AGENT_STORE",
            opt_out && strcmp(opt_out, "1") == 0 ? "False" : "True");
    env_set(&o->env, "TORCHELASTIC_SIGNALS_TO_HANDLE", t->signals ? t->signals : USUAL_SIGNALS);
    if (!options_getenv(o, "TORCH_NCCL_ASYNC_ERROR_HANDLING"))
        env_set(&o->env, "TORCH_NCCL_ASYNC_ERROR_HANDLING", "1");
    if (o->mapping.per_host > 1 && !options_getenv(o, "OMP_NUM_THREADS"))
        env_set(&o->env, "OMP_NUM_THREADS", "1");
    if (t->virtual_rank) {
        env_set(&o->env, "LOCAL_RANK", "0");
        o->binding.gpus = 1;
    }
    /* Under `srun torchrun`, Slurm's variables number the torchruns, and scripts rely on that. */
    for (size_t i = 0; i < inherited->count; i++)
        if (span_among(env_name(inherited->v[i]), "SLURM_*") &&
            environment_is_wiring(inherited->v[i]))
            env_put(&o->env, inherited->v[i]);
}

static void warn_of_the_rest(struct options *o)
{
    const char *signals = o->torchrun.signals;

    if (signals && strcmp(signals, USUAL_SIGNALS) != 0)
        options_warn(o, "ignoring --signals-to-handle: " USUAL_SIGNALS " end the job, and SIGUSR1 "
                        "and SIGUSR2 are passed on to the ranks");
    if (options_getenv(o, "TORCHELASTIC_HEALTH_CHECK_PORT"))
        options_warn(o, "ignoring TORCHELASTIC_HEALTH_CHECK_PORT: probe with `muster --status`");
    if (options_getenv(o, "TORCHELASTIC_ENABLE_FILE_TIMER"))
        options_warn(o, "ignoring TORCHELASTIC_ENABLE_FILE_TIMER: --idle-timeout ends a hung job");
}

static bool read_grace(struct options *o, struct error *err)
{
    const char *name = "TORCH_ELASTIC_SHUTDOWN_TIMEOUT", *value = options_getenv(o, name);

    if (value && *value)
        return option_duration(value, &o->grace_ms, err) || fail_at(err, "%s: ", name);
    if (!options_origin(o, "--grace"))
        o->grace_ms = GRACE_MS;
    return true;
}

static bool settle_job(struct options *o, const char *name, struct error *err)
{
    if (!drop_other_placement(o, err) || !count_ranks(o, err) || !torchrun_settle_nodes(o, err) ||
        !torchrun_check_logs(o, err) || !make_command(o, name, err))
        return false;
    if (!options_origin(o, "--local-output"))
        o->local_output = true;
    choose_run_id(o);
    set_variables(o);
    warn_of_the_rest(o);
    return true;
}

bool torchrun_parse(struct options *o, const char *name, char *const *argv, const struct strv *env,
                    struct error *err)
{
    if (!options_read_own(o, env, err) || !read_grace(o, err))
        return false;
    o->syntax = &torchrun_syntax;
    o->torchrun.called = true;
    o->torchrun.node_rank = NO_RANK;
    if (!parse_variables(o, "", err) || !parse_words(o, argv, err))
        return false;
    if (o->help || o->version || o->keygen || o->status)
        return true;
    if (!options_app(o)->argv.count) {
        fail(err, "no script was given");
        return hint(err, "`torchrun --help` shows how");
    }
    return settle_job(o, name, err) && options_settle(o, err);
}
