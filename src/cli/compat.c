#include "cli/compat.h"

#include <string.h>
#include <unistd.h>

#include "base/env.h"
#include "base/file.h"
#include "base/path.h"
#include "cli/parse.h"

static bool export_pair(struct options *o, struct strv *env, char *const *values, struct error *err)
{
    char *entry = values[1] ? xformat("%s=%s", values[0], values[1]) : xstrdup(values[0]);
    bool valid = option_export(o, env, entry, err);

    free(entry);
    return valid;
}

static bool set_genv(struct options *o, char *const *values, struct error *err)
{
    return export_pair(o, &o->env, values, err);
}

static bool set_env(struct options *o, char *const *values, struct error *err)
{
    return export_pair(o, &options_app(o)->env, values, err);
}

static bool set_env_list(struct options *o, char *const *values, struct error *err)
{
    bool valid = true;

    for (struct span rest = span_of(values[0]); valid && rest.len;) {
        char *entry = span_dup(span_trim(span_cut(&rest, ';')));

        valid = !*entry || option_export(o, &o->env, entry, err);
        free(entry);
    }
    return valid;
}

/* A list of no names is a comma. */
static bool set_genvnone(struct options *o, char *const *values, struct error *err)
{
    xreplace(&o->inherit, ",");
    return true;
}

static bool set_genvall(struct options *o, char *const *values, struct error *err)
{
    xreplace(&o->inherit, NULL);
    return true;
}

static bool set_hydra_env(struct options *o, char *const *values, struct error *err)
{
    return span_is_nocase(span_of(values[0]), "none") ? set_genvnone(o, values, err)
                                                      : set_genvall(o, values, err);
}

static bool set_envlist(struct options *o, char *const *values, struct error *err)
{
    xreplace(&options_app(o)->inherit, values[0] && *values[0] ? values[0] : ",");
    return true;
}

static bool set_envall(struct options *o, char *const *values, struct error *err)
{
    xreplace(&options_app(o)->inherit, "*");
    return true;
}

static bool set_path(struct options *o, char *const *values, struct error *err)
{
    xreplace(&options_app(o)->path, values[0]);
    return true;
}

static void prepend(struct options *o, const char *name, const char *prefix, const char *leaf)
{
    const char *old = options_getenv(o, name);

    strv_add_take(&o->env,
                  xformat("%s=%s/%s%s%s", name, prefix, leaf, old ? ":" : "", old ? old : ""));
}

static bool set_prefix(struct options *o, char *const *values, struct error *err)
{
    prepend(o, "PATH", values[0], "bin");
    prepend(o, "LD_LIBRARY_PATH", values[0], "lib");
    return true;
}

static bool set_programs(struct options *o, char *const *values, struct error *err)
{
    return parse_program_file(o, values[0], err);
}

static bool set_oversubscribe(struct options *o, char *const *values, struct error *err)
{
    o->mapping.deal.refuse_overfill = false;
    return true;
}

static bool set_output_filename(struct options *o, char *const *values, struct error *err)
{
    options_write_output_under(o, values[0], "%j/rank.%R/");
    o->tee = true;
    return true;
}

static bool set_stdin(struct options *o, char *const *values, struct error *err)
{
    o->stdin_rank = strcmp(values[0], "all") == 0 ? ALL_RANKS : NO_RANK;
    return span_among(span_of(values[0]), "all none") ||
           option_number(values[0], 0, MAX_RANKS - 1, &o->stdin_rank, err);
}

static bool set_interface(struct options *o, char *const *values, struct error *err)
{
    xreplace(&o->net_include, values[0]);
    xreplace(&o->net, values[0]);
    return true;
}

/* "ssh : rsh" means the first of those that exists. */
static bool set_agent_choice(struct options *o, char *const *values, struct error *err)
{
    const char *choice = values[0];

    for (const char *colon; (colon = strstr(choice, " : ")); choice = colon + 3) {
        struct span rest = span_of(choice);
        char *name = span_dup(span_word(&rest)),
             *path = path_find(name, options_getenv(o, "PATH"), NULL);
        bool found = path;

        free(name);
        free(path);
        if (found)
            break;
    }

    const char *end = strstr(choice, " : ");
    free(o->agent);
    o->agent = span_dup((struct span){choice, end ? (size_t)(end - choice) : strlen(choice)});
    return true;
}

static bool set_default_slots(struct options *o, char *const *values, struct error *err)
{
    return strcmp(values[0], "cores") == 0 ||
           option_number(values[0], 1, MAX_RANKS, &o->default_slots, err);
}

static bool set_verbosity(struct options *o, char *const *values, struct error *err)
{
    o->verbose |= strcmp(values[0], "0") != 0;
    return true;
}

static const struct option foreign_parameters[64];

static bool apply_parameter(struct options *o, struct span name, const char *source,
                            const char *value, struct error *err)
{
    const struct option *parameter = option_find(foreign_parameters, name);

    return !parameter || !*value ||
           option_apply(o, parameter, source, (char *[]){(char *)value, NULL}, err);
}

static bool set_any_mca(struct options *o, const char *prefix, char *const *values,
                        struct error *err)
{
    strv_add_take(&o->env, xformat("%s_MCA_%s=%s", prefix, values[0], values[1]));
    return apply_parameter(o, span_of(values[0]), values[0], values[1], err);
}

static bool set_mca(struct options *o, char *const *values, struct error *err)
{
    return set_any_mca(o, "OMPI", values, err);
}

static bool set_prtemca(struct options *o, char *const *values, struct error *err)
{
    return set_any_mca(o, "PRTE", values, err);
}

static bool set_pmixmca(struct options *o, char *const *values, struct error *err)
{
    return set_any_mca(o, "PMIX", values, err);
}

/* clang-format off */
const struct option foreign_options[] = {
    {"-c", "N", OPTION_ALIAS, .text = "-n"},
    {"-N -npernode -perhost", "N", OPTION_ALIAS, .text = "--ppn"},
    {"-pernode", NULL, OPTION_ALIAS, "--ppn", .value = "1"},
    {"-hostlist", "LIST", OPTION_ALIAS, .text = "-H"},
    {"-f -machinefile", "FILE", OPTION_ALIAS, .text = "--hostfile"},
    {"--default-hostfile", "FILE", OPTION_TEXT, AT(default_hostfile)},
    {"-nolocal -skip-launch-node", NULL, OPTION_FLAG, AT(mapping.skip_local)},
    {"--oversubscribe", NULL, OPTION_CUSTOM, .set = set_oversubscribe},
    {"--nooversubscribe", NULL, OPTION_FLAG, AT(mapping.deal.refuse_overfill)},
    {"-bynode", NULL, OPTION_ALIAS, "--map-by", .value = "node"},
    {"-byslot", NULL, OPTION_ALIAS, "--map-by", .value = "slot"},
    {"--cpus-per-proc --cpus-per-rank", "N", OPTION_COUNT, AT(binding.width), 8192},
    {"--cpu-set --cpu-list", "CPUS", OPTION_TEXT, AT(binding.cpu_set)},
    {"--use-hwthread-cpus", NULL, OPTION_FLAG, AT(binding.hwthreads)},
    {"-membind", "POLICY", OPTION_WARNED, .text = "muster binds no memory; start the program with numactl"},
    {"-rf --rankfile", "FILE", OPTION_TEXT, AT(rankfile)},
    {"-rankmap", "MAP", OPTION_TEXT, AT(rankmap)},
    {"-usize", "N", OPTION_COUNT, AT(universe), MAX_RANKS},

    {"-genv", "NAME VALUE", OPTION_CUSTOM, .set = set_genv},
    {"-env", "NAME VALUE", OPTION_CUSTOM, .set = set_env},
    {"-genvall", NULL, OPTION_CUSTOM, .set = set_genvall},
    {"-genvnone", NULL, OPTION_CUSTOM, .set = set_genvnone},
    {"-genvlist", "NAMES", OPTION_TEXT, AT(inherit)},
    {"-envall", NULL, OPTION_CUSTOM, .set = set_envall},
    {"-envnone", NULL, OPTION_CUSTOM, .set = set_envlist},
    {"-envlist", "NAMES", OPTION_CUSTOM, .set = set_envlist},
    {"--mca --gmca", "PARAMETER VALUE", OPTION_CUSTOM, .set = set_mca},
    {"--prtemca", "PARAMETER VALUE", OPTION_CUSTOM, .set = set_prtemca},
    {"--pmixmca", "PARAMETER VALUE", OPTION_CUSTOM, .set = set_pmixmca},
    {"-wd -gwdir", "DIR", OPTION_ALIAS, .text = "--wdir"},
    {"--path", "DIRS", OPTION_CUSTOM, .set = set_path},
    {"--prefix", "DIR", OPTION_CUSTOM, .set = set_prefix},
    {"--app -configfile", "FILE", OPTION_CUSTOM, .set = set_programs},

    {"-l -prepend-rank", NULL, OPTION_ALIAS, .text = "--tag-output"},
    {"-prepend-pattern", "PATTERN", OPTION_TEXT, AT(tag)},
    {"--timestamp-output", NULL, OPTION_FLAG, AT(timestamps)},
    {"--output-filename", "DIR", OPTION_CUSTOM, .set = set_output_filename},
    {"-outfile-pattern -outfile", "PATTERN", OPTION_TEXT, AT(stdout_pattern)},
    {"-errfile-pattern -errfile", "PATTERN", OPTION_TEXT, AT(stderr_pattern)},
    {"--merge-stderr-to-stdout", NULL, OPTION_FLAG, AT(merge_stderr)},
    {"--stdin", "RANK", OPTION_CUSTOM, .set = set_stdin},

    {"-launcher -bootstrap", "KIND", OPTION_TEXT, AT(launcher)},
    {"-launcher-exec -bootstrap-exec", "PROGRAM", OPTION_ALIAS, .text = "--agent"},
    {"-bootstrap-exec-args", "WORDS", OPTION_TEXT, AT(agent_arguments)},
    {"-iface", "NAME", OPTION_CUSTOM, .set = set_interface},
    {"--enable-recovery -disable-auto-cleanup", NULL, OPTION_ALIAS, .text = "--keep-going"},

    {"--display-map --display-allocation", NULL, OPTION_FLAG, AT(show_plan)},
    {"--do-not-launch", NULL, OPTION_ALIAS, .text = "--dry-run"},
    {"-print-all-exitcodes", NULL, OPTION_FLAG, AT(show_exit_codes)},
    {"-d -debug --debug-daemons --leave-session-attached", NULL, OPTION_ALIAS, .text = "-v"},

    {"--allow-run-as-root -q --quiet --noprefix -disable-x", NULL, .kind = OPTION_IGNORED},
    {"-demux -topolib -rmk", "NAME", .kind = OPTION_IGNORED},
    {"-memory-alloc-kinds", "KINDS", OPTION_WARNED, .text = "the library's default kinds apply"},
    {"-soft -arch -file -initial-errhandler", "VALUE", OPTION_REFUSED,
     .text = "muster does not support this option, and neither do Open MPI 4 and Hydra"},
    {0},
};

static const struct option foreign_parameters[64] = {
    {"plm_rsh_agent orte_rsh_agent plm_ssh_agent", "COMMANDS", OPTION_CUSTOM, .set = set_agent_choice},
    {"HYDRA_LAUNCHER HYDRA_BOOTSTRAP I_MPI_HYDRA_BOOTSTRAP", "KIND", OPTION_TEXT, AT(launcher)},
    {"HYDRA_LAUNCHER_EXEC HYDRA_BOOTSTRAP_EXEC I_MPI_HYDRA_BOOTSTRAP_EXEC", "PROGRAM", OPTION_ALIAS,
     .text = "--agent"},
    {"plm_rsh_args plm_ssh_args HYDRA_LAUNCHER_EXTRA_ARGS HYDRA_LAUNCH_EXTRA_ARGS "
     "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS", "WORDS", OPTION_TEXT, AT(agent_arguments)},
    {"plm_rsh_no_tree_spawn plm_ssh_no_tree_spawn", NULL, OPTION_FLAG, AT(head_only)},
    {"plm_rsh_disable_qrsh plm_ssh_disable_qrsh", NULL, OPTION_FLAG, AT(no_qrsh)},
    {"plm_rsh_num_concurrent plm_ssh_num_concurrent", "N", OPTION_ALIAS, .text = "--fanout"},
    {"plm_base_verbose", "LEVEL", OPTION_CUSTOM, .set = set_verbosity},
    {"orte_default_hostfile prte_default_hostfile HYDRA_HOST_FILE I_MPI_HYDRA_HOST_FILE", "FILE",
     OPTION_TEXT, AT(default_hostfile)},
    {"orte_set_default_slots prte_set_default_slots I_MPI_PERHOST", "N", OPTION_CUSTOM,
     .set = set_default_slots},
    /* muster never shortens a name. */
    {"orte_keep_fqdn_hostnames prte_keep_fqdn_hostnames", "ANY", .kind = OPTION_IGNORED},
    {"oob_tcp_if_include prte_if_include", "NETWORKS", OPTION_TEXT, AT(net_include)},
    {"oob_tcp_if_exclude prte_if_exclude", "NETWORKS", OPTION_TEXT, AT(net_exclude)},
    {"HYDRA_IFACE", "NAME", OPTION_CUSTOM, .set = set_interface},
    {"oob_tcp_dynamic_ipv4_ports MPIEXEC_PORT_RANGE", "RANGE", OPTION_ALIAS, .text = "--ports"},
    {"rmaps_base_mapping_policy rmaps_default_mapping_policy HYDRA_MAPPING", "WHAT", OPTION_ALIAS,
     .text = "--map-by"},
    {"rmaps_base_oversubscribe", NULL, OPTION_CUSTOM, .set = set_oversubscribe},
    {"hwloc_base_binding_policy hwloc_default_binding_policy HYDRA_BINDING", "WHAT", OPTION_ALIAS,
     .text = "--bind-to"},
    {"mca_base_env_list", "VARIABLES", OPTION_CUSTOM, .set = set_env_list},
    {"HYDRA_ENV", "all|none", OPTION_CUSTOM, .set = set_hydra_env},
    {"orte_tmpdir_base prte_tmpdir_base", "DIR", OPTION_ALIAS, .text = "--tmpdir"},
    {"MPIEXEC_TIMEOUT", "SECONDS", OPTION_ALIAS, .text = "--timeout"},
    {"MPIEXEC_UNIVERSE_SIZE", "N", OPTION_COUNT, AT(universe), MAX_RANKS},
    {0},
};
/* clang-format on */

static bool parse_parameter(void *ctx, struct span line, struct error *err)
{
    struct options *o = ctx;
    struct span name = span_trim(span_cut(&line, '='));

    line = span_trim(line);
    if (line.len > 1 && line.ptr[0] == '"' && line.ptr[line.len - 1] == '"')
        line = (struct span){line.ptr + 1, line.len - 2};

    char *value = span_dup(line), *variable = xformat("OMPI_MCA_%.*s", SPAN_ARG(name));
    char *source = xformat("%.*s in mca-params.conf", SPAN_ARG(name));
    /* muster's own advice goes in variables, which would override the user's file. */
    if (span_among(name, "btl_tcp_if_* mpi_yield_when_idle") && !options_getenv(o, variable))
        strv_add_take(&o->env, xformat("%s=%s", variable, value));

    bool valid = apply_parameter(o, name, source, value, err);
    free(value);
    free(variable);
    free(source);
    return valid;
}

bool compat_read_parameters(struct options *o, struct error *err)
{
    const struct strv *env = o->environment;
    const char *home = env_get(env, "HOME");
    char *path = xformat("%s/.openmpi/mca-params.conf", home ? home : "");
    bool valid = !home || access(path, R_OK) < 0 || file_parse_lines(path, parse_parameter, o, err);

    free(path);
    o->level = FROM_FOREIGN_VARIABLE;
    for (size_t i = 0; valid && i < env->count; i++) {
        struct span value = span_of(env->v[i]), name = span_cut(&value, '=');

        if (!span_skip(&name, "OMPI_MCA_") && !span_skip(&name, "PRTE_MCA_") &&
            !span_among(name, "HYDRA_* I_MPI_* MPIEXEC_*"))
            continue;

        char *source = span_dup(env_name(env->v[i]));
        valid = apply_parameter(o, name, source, value.ptr, err);
        free(source);
    }
    return valid;
}
