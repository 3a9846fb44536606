#include "cli/parameters.h"

#include <string.h>
#include <unistd.h>

#include "base/env.h"
#include "base/file.h"
#include "base/path.h"
#include "cli/intel_pin.h"
#include "cli/parse.h"
#include "placement/allocation.h"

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

/* Open MPI's "ssh : rsh" means the first of those programs that is found in PATH. */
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
    if (span_among(span_of(values[0]), "hwthreads all"))
        o->binding.hwthreads = true;
    return span_among(span_of(values[0]), "cores allcores hwthreads all") ||
           option_number(values[0], 1, MAX_RANKS, &o->default_slots, err);
}

static bool set_verbosity(struct options *o, char *const *values, struct error *err)
{
    o->verbose |= strcmp(values[0], "0") != 0;
    return true;
}

static bool set_hydra_env(struct options *o, char *const *values, struct error *err)
{
    bool none = span_is_nocase(span_of(values[0]), "none");

    return option_set(o, none ? "-genvnone" : "-genvall", NULL, err);
}

static bool set_launcher(struct options *o, char *const *values, struct error *err)
{
    return option_set(o, "-launcher", values[0], err);
}

/* Slurm itself sets these variables to SLURM_EXTERNAL_LAUNCHER, an option of srun. That value must
 * not replace the arguments that the user gave. */
static bool set_agent_arguments(struct options *o, char *const *values, struct error *err)
{
    if (strcmp(values[0], SLURM_EXTERNAL_LAUNCHER) != 0)
        xreplace(&o->agent_arguments, values[0]);
    return true;
}

static bool set_interface(struct options *o, char *const *values, struct error *err)
{
    return option_set(o, "-iface", values[0], err);
}

static bool set_oversubscribe(struct options *o, char *const *values, struct error *err)
{
    return option_set(o, "--oversubscribe", values[0], err);
}

/* Parses limits in bytes, such as "stacksize:unlimited,core:4096". A name with no value asks for
 * the most that a host allows. */
static bool set_limits(struct options *o, char *const *values, struct error *err)
{
    for (struct span rest = span_of(values[0]); rest.len;) {
        struct span value = span_trim(span_cut(&rest, ',')), name = span_cut(&value, ':');
        uint64_t bytes = UINT64_MAX;

        if (value.len && !span_among(value, "max unlimited") &&
            !span_number(value, UINT64_MAX, &bytes))
            return fail(err, "'%.*s' is not a number, max or unlimited", SPAN_ARG(value));
        if (span_among(name, "stacksize core"))
            o->least_limits[span_is(name, "core") ? LIMIT_CORE : LIMIT_STACK] = bytes;
        else if (!span_is(name, "0"))
            options_warn(
                o, "ignoring '%.*s' among the limits to set: muster raises only stacksize and core",
                SPAN_ARG(name));
    }
    return true;
}

static bool set_mapper(struct options *o, char *const *values, struct error *err)
{
    if (strcmp(values[0], "seq") == 0)
        return option_set(o, "--map-by", "seq", err);
    if (span_among(span_of(values[0]), "mindist resilient"))
        options_warn(o, "ignoring the mapper %s: use --map-by", values[0]);
    return true;
}

/* clang-format off */
/* Each name is that of an environment variable, without any OMPI_MCA_ or PRTE_MCA_ prefix. */
static const struct option parameters[] = {
    {"plm_rsh_agent orte_rsh_agent plm_ssh_agent", "COMMANDS", OPTION_CUSTOM, .set = set_agent_choice},
    {"HYDRA_LAUNCHER HYDRA_BOOTSTRAP I_MPI_HYDRA_BOOTSTRAP", "KIND", OPTION_CUSTOM, .set = set_launcher},
    {"HYDRA_LAUNCHER_EXEC HYDRA_BOOTSTRAP_EXEC I_MPI_HYDRA_BOOTSTRAP_EXEC", "PROGRAM", OPTION_ALIAS,
     .text = "--agent"},
    {"plm_rsh_args plm_ssh_args HYDRA_LAUNCHER_EXTRA_ARGS HYDRA_LAUNCH_EXTRA_ARGS "
     "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS", "WORDS", OPTION_CUSTOM, .set = set_agent_arguments},
    {"plm_rsh_no_tree_spawn plm_ssh_no_tree_spawn", NULL, OPTION_FLAG, AT(head_only)},
    {"plm_rsh_disable_qrsh plm_ssh_disable_qrsh", NULL, OPTION_FLAG, AT(no_qrsh)},
    {"plm_rsh_num_concurrent plm_ssh_num_concurrent", "N", OPTION_ALIAS, .text = "--fanout"},
    {"plm_base_verbose", "LEVEL", OPTION_CUSTOM, .set = set_verbosity},
    {"orte_default_hostfile prte_default_hostfile HYDRA_HOST_FILE I_MPI_HYDRA_HOST_FILE", "FILE",
     OPTION_TEXT, AT(default_hostfile)},
    {"orte_set_default_slots prte_set_default_slots I_MPI_PERHOST", "N", OPTION_CUSTOM, .set = set_default_slots},
    /* muster always keeps a host name's domain. */
    {"orte_keep_fqdn_hostnames prte_keep_fqdn_hostnames", "ANY", .kind = OPTION_IGNORED},
    {"oob_tcp_if_include prte_if_include", "NETWORKS", OPTION_TEXT, AT(net_include)},
    {"oob_tcp_if_exclude prte_if_exclude", "NETWORKS", OPTION_TEXT, AT(net_exclude)},
    {"HYDRA_IFACE I_MPI_HYDRA_IFACE", "NAME", OPTION_CUSTOM, .set = set_interface},
    {"oob_tcp_dynamic_ipv4_ports MPIEXEC_PORT_RANGE MPIEXEC_PORTRANGE I_MPI_PORT_RANGE", "RANGE",
     OPTION_ALIAS, .text = "--ports", .unset = "0 0:0"},
    {"rmaps_base_mapping_policy rmaps_default_mapping_policy HYDRA_MAPPING", "WHAT", OPTION_ALIAS,
     .text = "--map-by"},
    {"rmaps_base_oversubscribe", NULL, OPTION_CUSTOM, .set = set_oversubscribe},
    {"hwloc_base_binding_policy hwloc_default_binding_policy HYDRA_BINDING", "WHAT", OPTION_ALIAS,
     .text = "--bind-to"},
    {"mca_base_env_list", "VARIABLES", OPTION_CUSTOM, .set = set_env_list},
    {"HYDRA_ENV", "all|none", OPTION_CUSTOM, .set = set_hydra_env},
    {"orte_tmpdir_base prte_tmpdir_base", "DIR", OPTION_ALIAS, .text = "--tmpdir"},
    {"MPIEXEC_TIMEOUT I_MPI_JOB_TIMEOUT I_MPI_MPIEXEC_TIMEOUT", "SECONDS", OPTION_ALIAS, .text = "--timeout",
     .unset = "-1"},
    {"MPIEXEC_UNIVERSE_SIZE", "N", OPTION_COUNT, AT(universe), MAX_RANKS},

    {"orte_default_dash_host prte_default_dash_host", "LIST", OPTION_ALIAS, .text = "-H"},
    {"I_MPI_HYDRA_HOSTS_GROUP PALS_HOSTLIST", "LIST", OPTION_ALIAS, .text = "-H"},
    {"PALS_HOSTFILE", "FILE", OPTION_ALIAS, .text = "--hostfile"},
    {"PALS_WDIR", "DIR", OPTION_ALIAS, .text = "--wdir"},
    {"PALS_NRANKS", "N", OPTION_ALIAS, .text = "-n"},
    {"rmaps_base_n_pernode rmaps_ppr_n_pernode PALS_PPN", "N", OPTION_ALIAS, .text = "--ppn", .unset = "0"},
    {"rmaps_base_pernode rmaps_ppr_pernode", NULL, OPTION_ALIAS, .text = "-pernode"},
    {"rmaps_base_n_persocket rmaps_ppr_n_persocket", "N", OPTION_ALIAS, .text = "-npersocket"},
    {"rmaps_base_pattern rmaps_ppr_pattern", "PATTERN", OPTION_ALIAS, .text = "--ppr"},
    {"rmaps_base_schedule_policy", "WHAT", OPTION_ALIAS, .text = "--map-by"},
    {"rmaps_base_ranking_policy rmaps_default_ranking_policy", "WHAT", OPTION_ALIAS, .text = "--rank-by"},
    {"rmaps_base_bycore", NULL, OPTION_ALIAS, .text = "--bycore"},
    {"rmaps_base_byslot", NULL, OPTION_ALIAS, .text = "-byslot"},
    {"rmaps_base_bynode", NULL, OPTION_ALIAS, .text = "-bynode"},
    {"rmaps_base_cpus_per_proc rmaps_base_cpus_per_rank", "N", OPTION_ALIAS, .text = "--cpus-per-proc"},
    {"rmaps_base_no_schedule_local", NULL, OPTION_ALIAS, .text = "-nolocal"},
    {"rmaps_base_no_oversubscribe", NULL, OPTION_ALIAS, .text = "--nooversubscribe"},
    {"rmaps_base_display_map ras_base_display_alloc orte_display_alloc", NULL, OPTION_ALIAS,
     .text = "--display-map"},
    {"orte_rankfile rmaps_rank_file_path", "FILE", OPTION_ALIAS, .text = "-rf"},
    {"rmaps", "COMPONENT", OPTION_CUSTOM, .set = set_mapper},
    {"hwloc_base_bind_to_core opal_paffinity_alone mpi_paffinity_alone", NULL, OPTION_ALIAS,
     .text = "--bind-to-core"},
    {"hwloc_base_bind_to_socket", NULL, OPTION_ALIAS, .text = "--bind-to-socket"},
    {"hwloc_base_report_bindings", NULL, OPTION_ALIAS, .text = "--report-bindings"},
    {"hwloc_base_cpu_list hwloc_base_cpu_set hwloc_base_slot_list hwloc_default_cpu_list", "CPUS",
     OPTION_ALIAS, .text = "--cpu-set"},
    {"hwloc_base_use_hwthreads_as_cpus", NULL, OPTION_ALIAS, .text = "--use-hwthread-cpus"},
    {"hwloc_base_mem_alloc_policy hwloc_default_mem_alloc_policy HYDRA_MEMBIND PALS_MEM_BIND", "POLICY",
     OPTION_ALIAS, .text = "-membind"},
    {"PALS_CPU_BIND", "WHAT", OPTION_ALIAS, .text = "--cpu-bind"},
    {"PALS_DEPTH", "N", OPTION_ALIAS, .text = "--depth"},
    {"I_MPI_PIN", "VALUE", OPTION_CUSTOM, .set = intel_pin_set_switch},
    {"I_MPI_PIN_DOMAIN", "VALUE", OPTION_CUSTOM, .set = intel_pin_set_domain},
    {"I_MPI_PIN_PROCESSOR_LIST I_MPI_PIN_PROCS", "VALUE", OPTION_CUSTOM, .set = intel_pin_set_list},
    {"I_MPI_PIN_ORDER", "VALUE", OPTION_TEXT, AT(pin.order)},
    {"I_MPI_PIN_CELL", "VALUE", OPTION_TEXT, AT(pin.cell)},
    {"I_MPI_PIN_PROCESSOR_EXCLUDE_LIST", "CPUS", OPTION_TEXT, AT(binding.cpu_exclude)},

    {"odls_base_sigkill_timeout", "SECONDS", OPTION_ALIAS, .text = "--grace"},
    {"orte_abort_on_non_zero_status prte_abort_on_non_zero_status state_base_error_non_zero_exit "
     "PALS_ABORT_ON_FAILURE", NULL,
     OPTION_ALIAS, .text = "--abort-on-failure"},
    {"orte_enable_recovery prte_enable_recovery state_base_recoverable state_base_continuous "
     "I_MPI_FAULT_CONTINUE", NULL, OPTION_ALIAS, .text = "--keep-going"},
    {"orte_startup_timeout I_MPI_JOB_STARTUP_TIMEOUT", "SECONDS", OPTION_ALIAS, .text = "--launch-timeout"},
    {"orte_tag_output PALS_LABEL", NULL, OPTION_ALIAS, .text = "--tag-output"},
    {"orte_timestamp_output", NULL, OPTION_ALIAS, .text = "--timestamp-output"},
    {"iof_base_redirect_app_stderr_to_stdout", NULL, OPTION_ALIAS, .text = "--merge-stderr-to-stdout"},
    {"orte_allowed_exit_without_sync prte_allowed_exit_without_sync", NULL, OPTION_WARNED,
     .text = "a rank that skips MPI_Finalize fails the job"},
    {"opal_set_max_sys_limits prte_set_max_sys_limits", "LIMITS", OPTION_CUSTOM, .set = set_limits},
    {"ess_base_forward_signals ess_hnp_forward_signals", "SIGNALS", OPTION_ALIAS,
     .text = "--forward-signals"},
    {0},
};

/* The other parameters that change placement, binding or how a job ends under their own launcher.
 * muster warns that it ignores them. */
static const char not_obeyed[] =
    "rmaps_* hwloc_base_* hwloc_default_* hwloc_use_topo_file odls_base_signal_* errmgr ras_base_multiplier "
    "ras_simulator_* ras_slurm_use_entire_allocation state_base_autorestart orte_max_restarts "
    "prte_max_restarts orte_max_vm_size prte_max_vm_size orte_daemon_cores prte_daemon_cores orte_fork_agent "
    "odls_base_exec_agent orte_launch_agent prte_launch_agent orte_xterm orte_allocation_required "
    "prte_allocation_required orte_report_child_jobs_separately orte_soft_locations "
    "HYDRA_CONFIG_FILE HYDRA_USE_LOCALHOST I_MPI_PIN_* I_MPI_BIND_NUMA I_MPI_BIND_ORDER I_MPI_HBW_POLICY "
    "I_MPI_JOB_ABORT_SIGNAL I_MPI_JOB_TIMEOUT_SIGNAL I_MPI_JOB_SIGNAL_PROPAGATION I_MPI_GTOOL "
    "I_MPI_OFFLOAD_CELL* I_MPI_OFFLOAD_DEVICE* I_MPI_OFFLOAD_DOMAIN* PALS_GPU_BIND PALS_SOFT PALS_CONFIGFILE";
/* Exceptions to not_obeyed, which get no warning: they ask for what muster does anyway, or a
 * launcher sets them for its ranks. */
static const char harmless[] =
    "rmaps_base_verbose rmaps_base_inherit rmaps_default_inherit hwloc_base_verbose "
    "hwloc_base_mem_bind_failure_action I_MPI_PIN_RESPECT_* I_MPI_PIN_MODE I_MPI_PIN_INFO* "
    "I_MPI_PIN_MAP* I_MPI_PIN_UNIT I_MPI_PIN_DOM";
/* clang-format on */

static bool apply_parameter(struct options *o, struct span name, const char *source,
                            const char *value, struct error *err)
{
    const struct option *parameter = option_find(parameters, name);

    if (!parameter && *value && span_among(name, not_obeyed) && !span_among(name, harmless))
        options_warn(o, "ignoring %s: muster has no such setting", source);
    return !parameter || !*value ||
           option_apply(o, parameter, source, (char *[]){(char *)value, NULL}, err);
}

static bool set_any_mca(struct options *o, const char *prefix, char *const *values,
                        struct error *err)
{
    strv_add_take(&o->env, xformat("%s_MCA_%s=%s", prefix, values[0], values[1]));
    return apply_parameter(o, span_of(values[0]), values[0], values[1], err);
}

bool parameters_set_mca(struct options *o, char *const *values, struct error *err)
{
    return set_any_mca(o, "OMPI", values, err);
}

bool parameters_set_prtemca(struct options *o, char *const *values, struct error *err)
{
    return set_any_mca(o, "PRTE", values, err);
}

bool parameters_set_pmixmca(struct options *o, char *const *values, struct error *err)
{
    return set_any_mca(o, "PMIX", values, err);
}

/* Splits "NAME = VALUE". Sets *NAME, and returns the value, which the caller frees. */
static char *split_setting(struct span line, struct span *name)
{
    *name = span_trim(span_cut(&line, '='));
    line = span_trim(line);
    if (line.len > 1 && line.ptr[0] == '"' && line.ptr[line.len - 1] == '"')
        line = (struct span){line.ptr + 1, line.len - 2};
    return span_dup(line);
}

static bool parse_parameter(void *ctx, struct span line, struct error *err)
{
    struct options *o = ctx;
    struct span name;
    char *value = split_setting(line, &name), *variable = xformat("OMPI_MCA_%.*s", SPAN_ARG(name));
    char *source = xformat("%.*s in mca-params.conf", SPAN_ARG(name));

    /* muster may set these parameters as variables, which would override the user's file. Exporting
     * the file's value keeps the user's choice. */
    if (span_among(name, "btl_tcp_if_* mpi_yield_when_idle") && !options_getenv(o, variable))
        strv_add_take(&o->env, xformat("%s=%s", variable, value));

    bool valid = apply_parameter(o, name, source, value, err);
    free(value);
    free(variable);
    free(source);
    return valid;
}

/* Parses a line of a --tune file, which holds options such as -x and --mca, or NAME = VALUE. */
static bool parse_tuning(void *ctx, struct span line, struct error *err)
{
    struct options *o = ctx;
    struct strv words = {0};

    if (line.ptr[0] == '-') {
        strv_add_words(&words, line);
    } else if (span_has(line, '=')) {
        struct span name;
        char *value = split_setting(line, &name);

        strv_add(&words, "--mca");
        strv_add_take(&words, span_dup(name));
        strv_add_take(&words, value);
    }

    bool valid = parse_words(o, words.v, err) &&
                 ((words.count && !options_app(o)->argv.count) ||
                  fail(err, "expected options such as --mca and -x, or NAME = VALUE"));
    strv_fini(&words);
    return valid;
}

bool parameters_tune(struct options *o, char *const *values, struct error *err)
{
    bool valid = true;

    for (struct span rest = span_of(values[0]); valid && rest.len;) {
        char *path = span_dup(span_cut(&rest, ','));

        valid = parse_file(o, path, parse_tuning, err);
        free(path);
    }
    return valid;
}

bool parameters_read_files(struct options *o, struct error *err)
{
    static const char *const directories[] = {".openmpi", ".prte"};
    const char *home = env_get(o->environment, "HOME");
    bool valid = true;

    o->level = FROM_FOREIGN_FILE;
    for (size_t i = 0; valid && home && i < LENGTH(directories); i++) {
        char *path = xformat("%s/%s/mca-params.conf", home, directories[i]);

        valid = access(path, R_OK) < 0 || parse_file(o, path, parse_parameter, err);
        free(path);
    }
    return valid;
}

/* The state of parameters_read_site: what was set before the installation's files were read. */
struct site_reading {
    struct options *options;
    struct table given;    /* the first name of each option that was set */
    struct buf overridden; /* parameters that those options override, separated by spaces */
};

static bool is_given(const struct site_reading *r, const struct option *option)
{
    while (option->kind == OPTION_ALIAS)
        option = option_find_any(r->options->syntax->targets, span_of(option->text));

    struct span names = span_of(option->names);
    return table_get(&r->given, span_word(&names));
}

/* Applies one line of an installation's file. Parameters for logging in and for choosing a network
 * are skipped, since muster makes those choices itself. */
static bool parse_site_parameter(void *ctx, struct span line, struct error *err)
{
    static const char wanted[] =
        "rmaps* hwloc_* opal_paffinity_alone mpi_paffinity_alone orte_set_default_slots "
        "prte_set_default_slots odls_base_sigkill_timeout orte_abort_on_non_zero_status";
    struct site_reading *r = ctx;
    struct span name;
    char *value = split_setting(line, &name), *source = span_dup(name);
    const struct option *parameter = option_find(parameters, name);

    if (span_among(name, wanted) && !span_among(name, buf_string(&r->overridden)) &&
        !(parameter && is_given(r, parameter)) &&
        !apply_parameter(r->options, name, source, value, err))
        options_warn(r->options, "ignoring a line of %s: %s", r->options->file, err->cause);
    free(value);
    free(source);
    return true;
}

void parameters_read_site(struct options *o, const char *directory)
{
    static const char *const files[] = {"openmpi-mca-params.conf", "prte-mca-params.conf",
                                        "openmpi-mca-params-override.conf"};
    const struct mapping *m = &o->mapping;
    struct site_reading reading = {.options = o};
    struct error err;

    for (size_t i = 0; i < o->norigins; i++)
        table_put(&reading.given, o->origins[i].name, o);
    if (m->map_given || m->per_host || o->rankfile)
        buf_puts(&reading.overridden, "rmaps rmaps_ppr* rmaps_base_mapping* rmaps_default_mapping* "
                                      "rmaps_base_by* rmaps_base_n_* rmaps_base_p* ");
    if (m->overfill_given)
        buf_puts(&reading.overridden, "rmaps_base_no_oversubscribe ");
    if (m->bind_given || m->depth || o->binding.width)
        buf_puts(&reading.overridden, "hwloc_base_bind* hwloc_default_bind* opal_paff* mpi_paff* ");
    if (o->binding.memory)
        buf_puts(&reading.overridden, "hwloc_base_mem* hwloc_default_mem*");
    o->level = FROM_FOREIGN_FILE;
    for (size_t i = 0; i < LENGTH(files); i++) {
        char *path = xformat("%s/%s", directory, files[i]);

        o->file = path;
        if (access(path, R_OK) == 0 &&
            !file_parse_lines(path, parse_site_parameter, &reading, &err))
            options_warn(o, "ignoring Open MPI's parameters: %s", err.cause);
        o->file = NULL;
        free(path);
    }
    o->level = FROM_COMMAND_LINE;
    table_fini(&reading.given, NULL);
    buf_fini(&reading.overridden);
}

bool parameters_apply_variable(struct options *o, const char *entry, const char *only,
                               struct error *err)
{
    struct span value = span_of(entry), name = span_cut(&value, '=');

    if (!span_among(name, only))
        return true;

    char *source = span_dup(name);
    if (!span_skip(&name, "OMPI_MCA_"))
        span_skip(&name, "PRTE_MCA_");

    bool valid = apply_parameter(o, name, source, value.ptr, err);
    free(source);
    return valid;
}

bool parameters_read_variables(struct options *o, struct error *err)
{
    bool valid = true;

    o->level = FROM_FOREIGN_VARIABLE;
    for (size_t i = 0; valid && i < o->environment->count; i++)
        valid = parameters_apply_variable(
            o, o->environment->v[i], "OMPI_MCA_* PRTE_MCA_* HYDRA_* I_MPI_* MPIEXEC_* PALS_*", err);
    return valid;
}
