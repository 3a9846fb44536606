#include "cli/compat.h"

#include <string.h>

#include "cli/intel_pin.h"
#include "cli/openmpi5.h"
#include "cli/parameters.h"
#include "cli/parse.h"
#include "placement/keywords.h"

static bool export_pair(struct options *o, struct strv *env, char *const *values, struct error *err)
{
    char *entry = values[1] ? xformat("%s=%s", values[0], values[1]) : xstrdup(values[0]);
    /* Intel MPI's launcher also obeys I_MPI_PIN* variables that are given with -env or -genv. */
    bool valid =
        option_export(o, env, entry, err) && parameters_apply_variable(o, entry, "I_MPI_PIN*", err);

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

/* A lone comma stands for the empty list of names, so that no variable is inherited. */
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
    o->mapping.overfill_given = true;
    return true;
}

/* Open MPI 4 lets ":nojobid", ":nocopy" or both follow the directory's name. Any other colon is
 * part of the name. */
static bool set_output_filename(struct options *o, char *const *values, struct error *err)
{
    char *directory = xstrdup(values[0]), *colon = strrchr(directory, ':');
    struct span qualifiers = span_of(colon ? colon + 1 : "");
    bool both = keyword_among(qualifiers, "nojobid,nocopy nocopy,nojobid");
    bool by_job = !both && !span_is_nocase(qualifiers, "nojobid");

    o->tee = !both && !span_is_nocase(qualifiers, "nocopy");
    if (colon && !(by_job && o->tee))
        *colon = '\0';
    options_write_output_under(o, directory, by_job ? "%j/rank.%R/" : "rank.%R/");
    free(directory);
    return true;
}

static bool set_interface(struct options *o, char *const *values, struct error *err)
{
    xreplace(&o->net_include, values[0]);
    xreplace(&o->net, values[0]);
    return true;
}

static bool set_pattern(struct options *o, char *const *values, struct error *err)
{
    char *text = xformat("ppr:%s", values[0]);
    bool valid = option_set(o, "--map-by", text, err);

    free(text);
    return valid;
}

static bool set_per_socket(struct options *o, char *const *values, struct error *err)
{
    char *pattern = xformat("%s:socket", values[0]);
    bool valid = set_pattern(o, &pattern, err);

    free(pattern);
    return valid;
}

static bool set_load_balance(struct options *o, char *const *values, struct error *err)
{
    return option_set(o, "--map-by", "node", err) && option_set(o, "--rank-by", "slot", err);
}

static bool set_cpus_per_rank(struct options *o, char *const *values, struct error *err)
{
    o->mapping.needs_cpus = true;
    return option_number(values[0], 1, MAX_CPUS, &o->binding.width, err);
}

/* HPE's PALS launcher allows "verbose," or "quiet," before a binding. Applies that word, and
 * returns the rest of TEXT. */
static const char *take_verbosity(struct options *o, const char *text)
{
    struct span rest = span_of(text), word = span_cut(&rest, ',');

    o->binding.report |= span_among(word, "verbose v");
    return span_among(word, "verbose v quiet q") ? rest.ptr : text;
}

static bool set_cpu_bind(struct options *o, char *const *values, struct error *err)
{
    const char *text = take_verbosity(o, values[0]);

    return !*text || option_set(o, "--bind-to", text, err);
}

static bool set_membind(struct options *o, char *const *values, struct error *err)
{
    if (!option_set(o, "--mem-bind", values[0], err))
        options_warn(o, "ignoring -membind: %s", err->cause);
    return true;
}

/* With a value, -s is Intel MPI's --stdin. With none, it is Open MPI's --preload-binary. */
static bool set_s(struct options *o, char *const *values, struct error *err)
{
    return option_set(o, values[0] ? "--stdin" : "--ship", values[0], err);
}

static bool set_preload_files(struct options *o, char *const *values, struct error *err)
{
    for (struct span rest = span_of(values[0]); rest.len;)
        strv_add_take(&o->ship_files, span_dup(span_cut(&rest, ',')));
    return true;
}

static bool set_stream_buffering(struct options *o, char *const *values, struct error *err)
{
    strv_add_take(&o->env, xformat("OMPI_MCA_ompi_stream_buffering=%s", values[0]));
    strv_add_take(&o->env, xformat("OMPI_MCA_ess_base_stream_buffering=%s", values[0]));
    return option_number(values[0], 0, 2, &(uint32_t){0}, err);
}

/* Intel MPI also accepts a program's name, such as srun, for the kind of launcher, such as
 * slurm. */
static bool set_launcher(struct options *o, char *const *values, struct error *err)
{
    static const char *const kinds[][2] = {
        {"srun", "slurm"}, {"pbsdsh", "pbs"}, {"qrsh", "sge"}, {"blaunch", "lsf"}, {"pdsh", "ssh"}};
    const char *kind = values[0];

    for (size_t i = 0; i < LENGTH(kinds); i++)
        if (strcmp(values[0], kinds[i][0]) == 0)
            kind = kinds[i][1];
    xreplace(&o->launcher, kind);
    return *kind || fail(err, "the value is empty");
}

/* Only MVAPICH's mpirun_rsh has -ssh, -rsh and -export, so they imply its dialect, in which host
 * names may follow the options. */
static bool set_mpirun_rsh(struct options *o, char *const *values, struct error *err)
{
    o->mapping.dialect = DIALECT_MVAPICH;
    return true;
}

/* With a value, this is Intel MPI's --rsh=PROGRAM. With none, it is mpirun_rsh's -rsh. */
static bool set_rsh(struct options *o, char *const *values, struct error *err)
{
    return (values[0] || set_mpirun_rsh(o, values, err)) &&
           option_set(o, "--agent", values[0] ? values[0] : "rsh", err);
}

static bool set_abort_on_failure(struct options *o, char *const *values, struct error *err)
{
    bool aborts = true;
    bool valid = !values[0] || option_truth(values[0], &aborts, err);

    o->keep_going = !aborts;
    return valid;
}

static bool set_with_ft(struct options *o, char *const *values, struct error *err)
{
    o->survive = span_among(span_of(values[0]), "ulfm mpi yes true 1");
    return o->survive || span_among(span_of(values[0]), "no false 0") ||
           fail(err, "'%s' is not ulfm, mpi or no", values[0]);
}

static bool set_forward_signals(struct options *o, char *const *values, struct error *err)
{
    for (struct span rest = span_of(values[0]); rest.len;) {
        struct span name = span_trim(span_cut(&rest, ','));

        span_skip(&name, "SIG");
        if (!span_among(name, "all USR1 USR2 ALRM URG XCPU TSTP CONT 10 12 14 23 24"))
            options_warn(o,
                         "ignoring %.*s among the signals to forward: muster passes on USR1, "
                         "USR2, ALRM, URG, XCPU, TSTP and CONT",
                         SPAN_ARG(name));
    }
    return true;
}

/* clang-format off */
const struct option foreign_options[] = {
    {"-c --ntasks", "N", OPTION_ALIAS, .text = "-n"},
    {"-N -npernode -perhost -grr --ntasks-per-node", "N", OPTION_ALIAS, .text = "--ppn"},
    {"-npersocket", "N", OPTION_CUSTOM, .set = set_per_socket},
    {"--ppr", "K:WHAT", OPTION_CUSTOM, .set = set_pattern},
    {"-pernode -rr", NULL, OPTION_ALIAS, "--ppn", .value = "1"},
    {"-hostlist -hosts-group", "LIST", OPTION_ALIAS, .text = "-H"},
    {"-f -machinefile -machine", "FILE", OPTION_ALIAS, .text = "--hostfile"},
    {"--default-hostfile", "FILE", OPTION_TEXT, AT(default_hostfile)},
    {"-nolocal -skip-launch-node", NULL, OPTION_FLAG, AT(mapping.skip_local)},
    {"--oversubscribe", NULL, OPTION_CUSTOM, .set = set_oversubscribe},
    {"--nooversubscribe", NULL, OPTION_FLAG, AT(mapping.deal.refuse_overfill)},
    {"-bynode", NULL, OPTION_ALIAS, "--map-by", .value = "node"},
    {"-byslot", NULL, OPTION_ALIAS, "--map-by", .value = "slot"},
    {"--bycore", NULL, OPTION_ALIAS, "--map-by", .value = "core"},
    {"--bysocket", NULL, OPTION_ALIAS, "--map-by", .value = "socket"},
    {"--loadbalance", NULL, OPTION_CUSTOM, .set = set_load_balance},
    {"--bind-to-core", NULL, OPTION_ALIAS, "--bind-to", .value = "core"},
    {"--bind-to-socket", NULL, OPTION_ALIAS, "--bind-to", .value = "socket"},
    {"--bind-to-none", NULL, OPTION_ALIAS, "--bind-to", .value = "none"},
    {"--mapby", "WHAT", OPTION_ALIAS, .text = "--map-by"},
    {"--rankby", "WHAT", OPTION_ALIAS, .text = "--rank-by"},
    {"--bindto", "WHAT", OPTION_ALIAS, .text = "--bind-to"},
    {"--cpu-bind", "WHAT", OPTION_CUSTOM, .set = set_cpu_bind},
    {"--depth", "N", OPTION_COUNT, AT(mapping.depth), MAX_CPUS},
    /* -d N is PALS's --depth, and a bare -d is Open MPI's switch for debugging. */
    {"-d", OPTIONAL_NUMBER, OPTION_ALIAS, .text = "--depth", .bare = "-v"},
    {"-binding", "SETTINGS", OPTION_CUSTOM, .set = intel_pin_set_binding},
    {"-gpus-per-proc", "N", OPTION_ALIAS, .text = "--gpus-per-rank"},
    {"--cpus-per-proc --cpus-per-rank", "N", OPTION_CUSTOM, .set = set_cpus_per_rank},
    {"--cpu-set --cpu-list --slot-list", "CPUS", OPTION_TEXT, AT(binding.cpu_set)},
    {"--use-hwthread-cpus", NULL, OPTION_FLAG, AT(binding.hwthreads)},
    {"-membind", "POLICY", OPTION_CUSTOM, .set = set_membind},
    {"-rf --rankfile", "FILE", OPTION_TEXT, AT(rankfile)},
    {"-rankmap", "MAP", OPTION_TEXT, AT(rankmap)},
    {"-usize", "N", OPTION_COUNT, AT(universe), MAX_RANKS, .unset = "SYSTEM INFINITE"},

    {"-genv", "NAME VALUE", OPTION_CUSTOM, .set = set_genv},
    {"-env", "NAME VALUE", OPTION_CUSTOM, .set = set_env},
    {"-genvall", NULL, OPTION_CUSTOM, .set = set_genvall},
    {"-genvnone", NULL, OPTION_CUSTOM, .set = set_genvnone},
    {"-genvlist", "NAMES", OPTION_TEXT, AT(inherit)},
    {"-envall", NULL, OPTION_CUSTOM, .set = set_envall},
    {"-envnone", NULL, OPTION_CUSTOM, .set = set_envlist},
    {"-envlist", "NAMES", OPTION_CUSTOM, .set = set_envlist},
    {"--mca --gmca --omca --gomca", "PARAMETER VALUE", OPTION_CUSTOM, .set = parameters_set_mca},
    {"--prtemca", "PARAMETER VALUE", OPTION_CUSTOM, .set = parameters_set_prtemca},
    {"--pmixmca --gpmixmca", "PARAMETER VALUE", OPTION_CUSTOM, .set = parameters_set_pmixmca},
    {"--tune -am --amca", "FILES", OPTION_CUSTOM, .set = parameters_tune},
    {"--preload-binary --transfer", NULL, OPTION_ALIAS, .text = "--ship"},
    {"--preload-files", "PATHS", OPTION_CUSTOM, .set = set_preload_files},
    {"-s", OPTIONAL_NUMBER, OPTION_CUSTOM, .set = set_s},
    {"-wd -gwdir", "DIR", OPTION_ALIAS, .text = "--wdir"},
    {"--path", "DIRS", OPTION_CUSTOM, .set = set_path},
    {"--prefix", "DIR", OPTION_CUSTOM, .set = set_prefix},
    {"--app -configfile", "FILE", OPTION_CUSTOM, .set = set_programs},

    {"-l -prepend-rank --label", NULL, OPTION_ALIAS, .text = "--tag-output"},
    {"--no-label", NULL, OPTION_ALIAS, .text = "--tag-output", .value = "0"},
    {"-prepend-pattern", "PATTERN", OPTION_TEXT, AT(tag)},
    {"--timestamp-output -prepend-timestamp", NULL, OPTION_FLAG, AT(timestamps)},
    {"--output-filename --output-directory", "DIR", OPTION_CUSTOM, .set = set_output_filename},
    {"-outfile-pattern -outfile", "PATTERN", OPTION_TEXT, AT(stdout_pattern)},
    {"-errfile-pattern -errfile", "PATTERN", OPTION_TEXT, AT(stderr_pattern)},
    {"--merge-stderr-to-stdout", NULL, OPTION_FLAG, AT(merge_stderr)},
    {"--output", "DIRECTIVES", OPTION_CUSTOM, .set = openmpi5_set_output},
    {"--stream-buffering", "MODE", OPTION_CUSTOM, .set = set_stream_buffering},

    {"-launcher -bootstrap", "KIND", OPTION_CUSTOM, .set = set_launcher},
    {"-launcher-exec -bootstrap-exec -r", "PROGRAM", OPTION_ALIAS, .text = "--agent"},
    {"--rsh", OPTIONAL_VALUE, OPTION_CUSTOM, .set = set_rsh},
    {"-ssh -export -export-all", NULL, OPTION_CUSTOM, .set = set_mpirun_rsh},
    {"-enable-x", NULL, OPTION_FLAG, AT(forward_x)},
    {"-bootstrap-exec-args", "WORDS", OPTION_TEXT, AT(agent_arguments)},
    {"-iface", "NAME", OPTION_CUSTOM, .set = set_interface},
    {"--enable-recovery --continuous -disable-auto-cleanup --no-abort-on-failure", NULL, OPTION_ALIAS,
     .text = "--keep-going"},
    {"--abort-on-failure --disable-recovery", NULL, OPTION_CUSTOM, .set = set_abort_on_failure,
     .can_turn_off = true},
    {"--runtime-options --rtos", "DIRECTIVES", OPTION_CUSTOM, .set = openmpi5_set_runtime_options},
    {"--with-ft", "KIND", OPTION_CUSTOM, .set = set_with_ft},
    {"--forward-signals", "SIGNALS", OPTION_CUSTOM, .set = set_forward_signals},

    {"--display-map --display-allocation --display-devel-map --display-devel-allocation -print-rank-map",
     NULL, OPTION_FLAG, AT(show_plan)},
    {"--display", "DIRECTIVES", OPTION_CUSTOM, .set = openmpi5_set_display},
    {"--get-stack-traces", NULL, OPTION_ALIAS, .text = "--stacks"},
    {"--display-comm", NULL, OPTION_ALIAS, .text = "-x", .value = "OMPI_MCA_hook_comm_method_display=mpi_init"},
    {"--report-pid", "FILE", OPTION_TEXT, AT(pid_file)},
    {"-pmi-port", NULL, OPTION_ALIAS, .text = "-x", .value = "MUSTER_PMI_PORT=1"},
    {"--do-not-launch", NULL, OPTION_ALIAS, .text = "--dry-run"},
    {"-print-all-exitcodes", NULL, OPTION_FLAG, AT(show_exit_codes)},
    {"-debug --debug-devel --debug-daemons --leave-session-attached", NULL, OPTION_ALIAS, .text = "-v"},

    {"--allow-run-as-root -q --quiet --noprefix -disable-x", NULL, .kind = OPTION_IGNORED},
    {"--report-state-on-timeout --show-progress --hetero-nodes --novm --no-aggregate-help -silent-abort "
     "-ordered-output -disable-hostname-propagation -hybrid-hosts --line-buffer --no-transfer "
     "--no-vni --single-node-vni --no-line-buffer --fwd-mpirun-port -exitinfo", NULL, .kind = OPTION_IGNORED},
    {"-demux -topolib -rmk --pmi --personality -branch-count", "NAME", .kind = OPTION_IGNORED},

    {"--rlimits", "NAMES", OPTION_WARNED, .text = "the limits on the stack, core files and locked memory travel"},
    {"--umask", "MASK", OPTION_WARNED, .text = "ranks get the launcher's umask"},
    {"-IB -ib -RDMA -rdma -DAPL -dapl -PSM -psm -PSM2 -psm2 -OFI -ofi", NULL, OPTION_WARNED,
     .text = "set I_MPI_FABRICS or FI_PROVIDER to choose a fabric"},
    {"--display-topo", NULL, OPTION_WARNED, .text = "--dry-run draws a host"},
    {"--max-restarts", "N", OPTION_WARNED, .text = "muster restarts whole jobs, with --restarts"},
    {"--launch-agent", "COMMAND", OPTION_WARNED, .text = "muster starts its own daemon; see --remote-path"},
    {"--report-uri --ompi-server -nameserver", "WHERE", OPTION_WARNED,
     .text = "muster serves published names itself"},
    {"-localhost", "NAME", OPTION_WARNED, .text = "daemons try every address of the launcher's host"},
    {"-prot", NULL, OPTION_WARNED, .text = "set I_MPI_DEBUG=5 to see the transports"},
    {"-memory-alloc-kinds", "KINDS", OPTION_WARNED, .text = "the library's default kinds apply"},
    {"-soft -arch -file -initial-errhandler", "VALUE", OPTION_REFUSED,
     .text = "muster does not support this option, and neither do Open MPI 4 and Hydra"},
    {"--xterm -gdb -tv --debugger", NULL, OPTION_REFUSED,
     .text = "muster opens no windows or debuggers; use --debug-rank RANK gdb, or run `xterm -e PROGRAM`"},
    {"-trace -t", NULL, OPTION_REFUSED, .text = "muster loads no tracer; use -x LD_PRELOAD=libVT.so"},
    {"-check_mpi -check-mpi", NULL, OPTION_REFUSED,
     .text = "muster loads no checker; use -x LD_PRELOAD=libVTmc.so"},
    {"-gtool -gtoolfile -aps -mps", NULL, OPTION_REFUSED,
     .text = "muster starts no tool; put it before the program, and use ':' to give it only some ranks"},
    {"--gpu-bind", NULL, OPTION_REFUSED, .text = "use --gpus-per-rank, with --bind-to for CPUs near them"},
    {"--xml --xml-file", NULL, OPTION_REFUSED,
     .text = "muster writes no XML; use --tag-output, or --report for JSON"},
    {"-order-nodes", NULL, OPTION_REFUSED, .text = "muster keeps the hosts' order; sort the host file"},
    {0},
};
/* clang-format on */
