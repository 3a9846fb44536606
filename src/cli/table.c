#include "cli/table.h"

#include <string.h>

#include "base/file.h"
#include "cli/dialect.h"
#include "cli/failures.h"
#include "placement/keywords.h"
#include "placement/rank_list.h"

static bool set_count(struct options *o, char *const *values, struct error *err)
{
    return option_number(values[0], 1, MAX_RANKS, &options_app(o)->count, err);
}

/* Lists from one source add up. */
static bool set_hosts(struct options *o, char *const *values, struct error *err)
{
    struct app *app = options_app(o);
    bool more = app->hosts && o->hosts_level == o->level;
    size_t kept = more ? o->hosts_length : 0;

    app->hosts = xrealloc(app->hosts, kept + strlen(values[0]) + 2);

    char *end = stpcpy(stpcpy(app->hosts + kept, more ? "," : ""), values[0]);
    o->hosts_length = (size_t)(end - app->hosts);
    o->hosts_level = o->level;
    return true;
}

static bool set_map_by(struct options *o, char *const *values, struct error *err)
{
    if (!binding_parse_map_by(&o->binding, &o->mapping, span_of(values[0]), err))
        return false;
    if (o->mapping.rankfile.len) {
        free(o->rankfile);
        o->rankfile = span_dup(o->mapping.rankfile);
    }
    return true;
}

static bool set_rank_by(struct options *o, char *const *values, struct error *err)
{
    return binding_parse_rank_by(&o->binding, &o->mapping, span_of(values[0]), err);
}

static bool set_bind_to(struct options *o, char *const *values, struct error *err)
{
    bool ordered = span_is_nocase(span_of(values[0]), "cpu-list:ordered");

    o->mapping.bind_given = true;
    o->mapping.ordered |= ordered;
    o->binding.logical |= ordered;
    return binding_parse_bind_to(&o->binding,
                                 ordered || span_is_nocase(span_of(values[0]), "cpu-list")
                                     ? SPAN("none")
                                     : span_of(values[0]),
                                 err);
}

static bool set_gpus(struct options *o, char *const *values, struct error *err)
{
    o->binding.gpu_sharers = 0;
    return span_has(span_of(values[0]), '.')
               ? binding_parse_gpu_share(&o->binding, values[0], err)
               : option_number(values[0], 0, 1024, &o->binding.gpus, err);
}

static bool set_mem_bind(struct options *o, char *const *values, struct error *err)
{
    struct span text = span_of(values[0]);

    o->binding.report |= span_skip(&text, "verbose,"); /* as PALS allows */
    return binding_parse_memory(&o->binding, text, err);
}

static bool set_variable(struct options *o, char *const *values, struct error *err)
{
    size_t before = o->later.count;
    bool valid = option_export(o, &o->later, values[0], err);

    for (size_t i = before; i < o->later.count; i++)
        strv_add(&options_app(o)->env, o->later.v[i]);
    return valid;
}

static bool set_helper(struct options *o, char *const *values, struct error *err)
{
    options_app(o)->is_helper = true;
    return true;
}

static bool set_directory(struct options *o, char *const *values, struct error *err)
{
    xreplace(&options_app(o)->directory, values[0]);
    return *values[0] || fail(err, "the value is empty");
}

static bool set_tag(struct options *o, char *const *values, struct error *err)
{
    bool wanted = true;
    bool valid = !values[0] || option_truth(values[0], &wanted, err);

    xreplace(&o->tag, wanted ? "[%r] " : NULL);
    return valid;
}

static bool set_shown_ranks(struct options *o, char *const *values, struct error *err)
{
    xreplace(&o->show_ranks, values[0]);
    return rank_list_is_valid(span_of(values[0])) ||
           fail(err, "'%s' is not a list of ranks, such as 0,4-7", values[0]);
}

static bool set_output_directory(struct options *o, char *const *values, struct error *err)
{
    options_write_output_under(o, values[0], "%r.");
    o->tee &= options_origin(o, "--tee") != NULL; /* --output-filename also sets it */
    return *values[0] || fail(err, "the value is empty");
}

static bool set_pty(struct options *o, char *const *values, struct error *err)
{
    static const char *const names[] = {
        [PTY_AUTO] = "auto", [PTY_ALWAYS] = "always", [PTY_NEVER] = "never"};

    for (o->pty = 0; o->pty < LENGTH(names); o->pty++)
        if (span_is_nocase(span_trim(span_of(values[0])), names[o->pty]))
            return true;
    return fail(err, "'%s' is not auto, always or never", values[0]);
}

static bool set_debug_rank(struct options *o, char *const *values, struct error *err)
{
    strv_fini(&o->debugger);
    strv_add_words(&o->debugger, span_of(values[1]));
    if (o->debugger.count == 0)
        return fail(err, "the debugger's name is empty");

    /* Without a separator, gdb and lldb would take the program's arguments for their own. */
    struct span name = span_of(file_base_name(o->debugger.v[0]));
    const char *separator = span_is(name, "lldb") ? "--" : "--args";
    if (span_among(name, "gdb cuda-gdb rocgdb gdb-oneapi lldb") &&
        strcmp(o->debugger.v[o->debugger.count - 1], separator) != 0)
        strv_add(&o->debugger, separator);
    return option_number(values[0], 0, MAX_RANKS - 1, &o->debug_rank, err);
}

static bool set_stdin(struct options *o, char *const *values, struct error *err)
{
    o->stdin_rank = strcmp(values[0], "all") == 0 ? ALL_RANKS : NO_RANK;
    return span_among(span_of(values[0]), "all none") ||
           option_number(values[0], 0, MAX_RANKS - 1, &o->stdin_rank, err);
}

static bool set_ship_file(struct options *o, char *const *values, struct error *err)
{
    strv_add(&o->ship_files, values[0]);
    return true;
}

static bool set_fetch(struct options *o, char *const *values, struct error *err)
{
    struct span pattern = span_of(values[0]);

    span_skip(&pattern, "./");
    pattern.len -= pattern.len && pattern.ptr[pattern.len - 1] == '/';
    for (struct span rest = values[0][0] ? pattern : SPAN("/"); rest.len;) {
        struct span part = span_cut(&rest, '/');

        if (!part.len || span_is(part, ".."))
            return fail(err, "'%s' is not a pattern within the shipped directory", values[0]);
    }
    strv_add_take(&o->fetch, span_dup(pattern.len && !span_is(pattern, ".") ? pattern : SPAN("*")));
    return true;
}

static bool set_cache_size(struct options *o, char *const *values, struct error *err)
{
    static const char *const units[] = {"K KB KiB k", "M MB MiB m", "G GB GiB g", "T TB TiB t"};
    struct span unit = span_trim(span_of(values[0]));
    struct span digits = span_take(&unit, strspn(unit.ptr, "0123456789"));
    uint64_t count;

    for (unsigned i = 0; i < LENGTH(units); i++) {
        if (span_among(span_trim(unit), units[i]) && span_number(digits, 1 << 20, &count) &&
            count) {
            o->ship_cache_bytes = count << 10 * (i + 1);
            return true;
        }
    }
    return fail(err, "'%s' is not a size such as 500M or 20G", values[0]);
}

static bool set_ports(struct options *o, char *const *values, struct error *err)
{
    struct span text = span_trim(span_of(values[0]));
    struct number_range ports;

    if (!number_range_parse(text, span_has(text, ':') ? ':' : '-', UINT16_MAX, &ports) ||
        ports.first == 0)
        return fail(err, "'%s' is not a range of ports, such as 7000-7099", values[0]);
    o->ports = (struct port_range){(uint16_t)ports.first, (uint16_t)ports.last};
    return true;
}

/* The lists of one source add up. */
static bool set_allow(struct options *o, char *const *values, struct error *err)
{
    const struct origin *before = options_origin(o, "--allow");

    if (before && before->level != o->level)
        strv_fini(&o->allow);
    for (struct span rest = span_of(values[0]), name; rest.len;)
        if ((name = span_trim(span_cut(&rest, ','))).len)
            strv_add_take(&o->allow, span_dup(name));
    return true;
}

/* --help shows the first name of each row that has a text. */
/* clang-format off */
const struct option own_options[] = {
    {"-n --np", "N", OPTION_CUSTOM, "start N ranks (default: one for each slot)",
     .set = set_count,
     .heading = "Most used"},
    {"-H --host --hosts", "LIST", OPTION_CUSTOM, "hosts, as in a:2,b,n[01-64]:8", .set = set_hosts},
    {"--hostfile", "FILE", OPTION_TEXT, "read the hosts from FILE", AT(hostfile)},
    {"--ppn", "N", OPTION_COUNT, "give each host N slots", AT(mapping.per_host), MAX_RANKS},
    {"-x", "NAME[=VALUE]", OPTION_CUSTOM, "set a variable for the ranks", .set = set_variable},
    {"--wdir", "DIR", OPTION_CUSTOM, "start the ranks in DIR", .set = set_directory},
    {"--timeout", "SECONDS", OPTION_SECONDS, "end the job after this long", AT(timeout_ms)},
    {"--tag-output", NULL, OPTION_CUSTOM, "put [RANK] before each line", .set = set_tag,
     .can_turn_off = true},
    {"--output-dir", "DIR", OPTION_CUSTOM, "write to DIR/RANK.stdout and DIR/RANK.stderr",
     .set = set_output_directory},
    {"-v --verbose", NULL, OPTION_FLAG, "show a timeline of the job", AT(verbose)},
    {"--dry-run", NULL, OPTION_FLAG, "show the plan, and start nothing", AT(dry_run)},
    {"--topology", "DIR", OPTION_TEXT, "  for hosts like the one that is saved in DIR", AT(topology)},
    {"--doctor", NULL, OPTION_FLAG, "find out why a job would not start or connect", AT(doctor)},
    {"--pretend-hosts", "N", OPTION_COUNT, "play N hosts on this machine, to try muster out", AT(pretend_hosts), 1024},
    {"--version -V", NULL, OPTION_FLAG, "show the version", AT(version), .no_variable = true},
    {"--help -h", NULL, OPTION_FLAG, "show this", AT(help), .no_variable = true},
    {"--map-by", "WHAT", OPTION_CUSTOM, "slot, node, core, l3cache, numa, socket or ppr:N:WHAT",
     .set = set_map_by,
     .heading = "Placing ranks"},
    {"--rank-by", "WHAT", OPTION_CUSTOM, "number the ranks by slot, node or fill", .set = set_rank_by},
    {"--bind-to", "WHAT", OPTION_CUSTOM, "none (default), auto, core, l3cache, numa, socket...",
     .set = set_bind_to},
    {"--mem-bind", "POLICY", OPTION_CUSTOM, "local, interleave, bind:NODES or preferred:NODE",
     .set = set_mem_bind},
    {"--gpus-per-rank", "N", OPTION_CUSTOM, "GPUs for each rank; with 0.25, four share one",
     .set = set_gpus},
    {"--dialect", "NAME", OPTION_CUSTOM, "place ranks as openmpi[4], hydra, intel or mvapich do",
     .set = dialect_set},
    {"--report-bindings", NULL, OPTION_FLAG, "show each rank's CPUs and GPUs", AT(binding.report)},
    {"--restarts", "N", OPTION_NUMBER, "start a failed job again, up to N times", AT(restarts), 100000,
     .heading = "Outliving failures"},
    {"--final-status", "LIST", OPTION_CUSTOM, "  but not after these exit statuses", .set = failures_set_final_statuses},
    {"--spares", "N", OPTION_NUMBER, "hold back the last N hosts, to replace lost ones", AT(spares), MAX_HOSTS},
    {"--check", "CMD", OPTION_ANY_TEXT, "set aside the hosts on which CMD fails", AT(check)},
    {"--check-pairs", "CMD", OPTION_ANY_TEXT, "  or fails as a job of two hosts", AT(check_pairs)},
    {"--survive", NULL, OPTION_FLAG, "tell the other ranks of a death, and go on", AT(survive)},
    {"--keep-going", NULL, OPTION_FLAG, "let the other ranks run on when one fails", AT(keep_going)},
    {"--idle-timeout", "S", OPTION_SECONDS, "fail after this long with no output or heartbeat", AT(idle_ms)},
    {"--progress", "WHAT", OPTION_CUSTOM, "  count only heartbeat, line:REGEX or file:PATH", .set = failures_set_progress},
    {"--startup-timeout", "S", OPTION_SECONDS, "  the limit until the first progress", AT(startup_ms)},
    {"--warn-signal", "SIG@S", OPTION_CUSTOM, "signal the ranks this long before their time is up",
     .set = failures_set_warn_signal},

    {"--grace", "SECONDS", OPTION_SECONDS, "from SIGTERM to SIGKILL (default: 10)", AT(grace_ms)},
    {"--launch-timeout", "S", OPTION_SECONDS, "for a host to start (default: 30; 600 to join)",
     AT(launch_ms)},
    {"--host-timeout", "S", OPTION_SECONDS, "for a host to answer (default: 30)", AT(host_ms)},
    {"--status", NULL, OPTION_FLAG, "ask a running job, by its PID, what it is doing", AT(status),
     .no_variable = true,
     .heading = "A running job"},
    {"--ready", NULL, OPTION_FLAG, "  and exit with 1 unless its ranks are running", AT(ready),
     .no_variable = true},
    {"--stacks", NULL, OPTION_FLAG, "  with backtraces", AT(stacks)},
    {"--profile", "S", OPTION_SECONDS, "  or sample it for S, and name the slow rank", AT(profile_ms),
     .no_variable = true},
    {"--json", NULL, OPTION_FLAG, "--status, --doctor or --dry-run as JSON", AT(json)},
    {"--detach", NULL, OPTION_FLAG, "run on without the terminal, and print the JOB", AT(detach),
     .no_variable = true},
    {"--attach", NULL, OPTION_FLAG, "follow a job's output, and end with its status", AT(attach),
     .no_variable = true},
    {"--exec", "RANK|hosts", OPTION_TEXT, "run PROGRAM where that rank runs, or on each host", AT(exec),
     .no_variable = true},
    {"--cancel", NULL, OPTION_FLAG, "end a job, as Ctrl-C would", AT(cancel), .no_variable = true},
    {"--job", "JOB", OPTION_TEXT, "which job: its launcher's PID or its batch id", AT(job)},
    {"--pool", NULL, OPTION_FLAG, "run PROGRAM here; each muster in it gets free slots", AT(pool), .no_variable = true,
     .heading = "Many small jobs"},
    {"--tasks", "FILE", OPTION_TEXT, "run each line of FILE as a job", AT(tasks), .no_variable = true},
    {"--task-log", "FILE", OPTION_TEXT, "  add a JSON line to FILE as each ends", AT(task_log)},
    {"--resume", NULL, OPTION_FLAG, "  skip those that it shows as successes", AT(resume)},
    {"--max-failures", "N", OPTION_NUMBER, "  start no more once N have failed", AT(max_failures),
     UINT32_MAX},

    {"--stdin", "RANK", OPTION_CUSTOM, "give stdin to that rank (default: 0), all or none", .set = set_stdin,
     .heading = "Input and output"},
    {"--fold", NULL, OPTION_FLAG, "show equal lines of several ranks once", AT(fold)},
    {"--show-ranks", "LIST", OPTION_CUSTOM, "show only these ranks' output, such as 0,4-7", .set = set_shown_ranks},
    {"--tee", NULL, OPTION_FLAG, "with --output-dir, show the output as well", AT(tee)},
    {"--local-output", NULL, OPTION_FLAG, "with --join, each host shows its own ranks' output",
     AT(local_output)},
    {"--pty", "WHEN", OPTION_CUSTOM, "give ranks a terminal: auto (default), always or never", .set = set_pty},
    {"--summary", NULL, OPTION_FLAG, "at the end, show the time, CPU and memory used", AT(summary)},
    {"--report", "FILE", OPTION_TEXT, "describe the job in JSON, in FILE or a directory", AT(report)},
    {"--termination-log", "FILE", OPTION_TEXT, AT(termination_log)},
    {"--debug-rank", "RANK CMD", OPTION_CUSTOM, "run that rank under CMD, such as gdb, on this terminal",
     .set = set_debug_rank, .no_variable = true},
    {"--helper", NULL, OPTION_CUSTOM, "this program serves the others, and ends after them",
     .set = set_helper, .no_variable = true},
    {"--ship", NULL, OPTION_FLAG, "send the program and its libraries along", AT(ship),
     .heading = "Shipping files"},
    {"--ship-file", "PATH", OPTION_CUSTOM, "send a file or directory along", .set = set_ship_file},
    {"--ship-dir", "DIR", OPTION_TEXT, "send DIR along, and start the ranks in its copy", AT(ship_dir),
     .no_variable = true}, /* MUSTER_SHIP_DIR tells a rank where the copy is */
    {"--ship-env", NULL, OPTION_FLAG, "send the program's conda or virtual environment along",
     AT(ship_env)},
    {"--fetch", "GLOB", OPTION_CUSTOM, "bring matching files back from each host's copy",
     .set = set_fetch},
    {"--ship-cache", "DIR", OPTION_TEXT, "keep shipped files in DIR on each host, for reuse",
     AT(ship_cache)},
    {"--ship-cache-size", "SIZE", OPTION_CUSTOM, "the most that it holds (default: 20G)",
     .set = set_cache_size},
    {"--tmpdir", "DIR", OPTION_TEXT, "keep the job's temporary files in DIR", AT(tmpdir)},

    {"--agent", "COMMAND", OPTION_TEXT, "log in with COMMAND HOST WORD... (default: ssh)", AT(agent),
     .heading = "Reaching the hosts"},
    {"--fanout", "N", OPTION_COUNT, "log in to N hosts at once (default: 128)", AT(fanout), MAX_HOSTS},
    {"--remote-path", "PATH", OPTION_TEXT, "run the muster at PATH there, with no shell",
     AT(remote_path)},
    {"--daemon-wrapper", "CMD", OPTION_TEXT, "run remote daemons under CMD, such as strace",
     AT(daemon_wrapper)},
    {"--net", "CIDR|NAME|none", OPTION_TEXT, "the network for the ranks' traffic", AT(net)},
    {"--ports", "FIRST-LAST", OPTION_CUSTOM, "the ports on which muster may listen", .set = set_ports},
    {"--join", "HOST:PORT", OPTION_TEXT, "meet the others, which run the same command", AT(join)},
    {"--nodes", "N|MIN:MAX", OPTION_CUSTOM, "  how many hosts; in a range it shrinks and grows",
     .set = failures_set_nodes},
    {"--node-rank", "I", OPTION_NUMBER, "  this host's number", AT(node_rank), MAX_HOSTS - 1},
    {"--job-id", "ID", OPTION_TEXT, "  a name that they must all give", AT(job_id)},
    {"--connect", "PORT", OPTION_COUNT, "use the hosts' `musterd --listen`", AT(connect), UINT16_MAX},
    {"--cert", "FILE", OPTION_TEXT, "  with this certificate,", AT(files.cert)},
    {"--cert-key", "FILE", OPTION_TEXT, "  its key,", AT(files.cert_key)},
    {"--ca", "FILE", OPTION_TEXT, "  and this authority", AT(files.ca)},
    {"--key", "FILE", OPTION_TEXT, "the key that the hosts share", AT(files.key)},
    {"--keygen", "FILE", OPTION_TEXT, "make such a key", AT(keygen), .no_variable = true},

    {0},
};

static const struct option daemon_options[] = {
    {"--listen", "[ADDRESS:]PORT", OPTION_TEXT, "where to wait for launchers", AT(listen)},
    {"--key", "FILE", OPTION_TEXT, "the key that they must have", AT(files.key)},
    {"--cert", "FILE", OPTION_TEXT, "or else use TLS, with this certificate,", AT(files.cert)},
    {"--cert-key", "FILE", OPTION_TEXT, "  its key,", AT(files.cert_key)},
    {"--ca", "FILE", OPTION_TEXT, "  this authority,", AT(files.ca)},
    {"--allow", "NAME,...", OPTION_CUSTOM, "  and these users", .set = set_allow},
    {"-v", NULL, OPTION_FLAG, "log each job", AT(verbose), .no_variable = true},
    {"--help -h", NULL, OPTION_FLAG, "show this", AT(help), .no_variable = true},
    /* For a daemon that an agent starts. */
    {"--build", "HASH", OPTION_TEXT, AT(build), .no_variable = true},
    {"--parent", "CONTACT", OPTION_TEXT, AT(parent), .no_variable = true},
    {"--remove-self", NULL, OPTION_FLAG, AT(remove_self), .no_variable = true},
    {0},
};

static const struct option wrapper_options[] = {
    {"--bind-to", "WHAT", OPTION_CUSTOM, "none, auto, core, l3cache, numa, socket...", .set = set_bind_to},
    {"--mem-bind", "POLICY", OPTION_CUSTOM, "local, interleave, bind:NODES or preferred:NODE",
     .set = set_mem_bind},
    {"--map-by", "WHAT", OPTION_CUSTOM, "spread ranks over those; :PE=N gives each N cores",
     .set = set_map_by},
    {"--gpus-per-rank", "N", OPTION_CUSTOM, "GPUs for each rank; with 0.25, four share one",
     .set = set_gpus},
    {"--report-bindings", NULL, OPTION_FLAG, "say what this rank was given", AT(binding.report)},
    {"--on-terminal", NULL, OPTION_FLAG, AT(on_terminal), .no_variable = true}, /* from a daemon */
    {"--help -h", NULL, OPTION_FLAG, "show this", AT(help), .no_variable = true},
    {0},
};
/* clang-format on */

const struct syntax daemon_syntax = {
    "musterd",
    "Usage: musterd --listen [ADDRESS:]PORT OPTION...\n"
    "A standing daemon: runs the jobs of `muster --connect PORT`, as its own user.\n",
    "Options also read MUSTER_<OPTION>.\n",
    (const struct option *const[]){daemon_options, NULL},
    .variable_prefix = "MUSTER_",
    .programs = NO_PROGRAM,
};

const struct syntax wrapper_syntax = {
    "muster-rank",
    "Usage: muster-rank [OPTION...] PROGRAM [ARGUMENT...]\n"
    "Under srun, Hydra, Open MPI or muster: prepares this rank, and becomes PROGRAM.\n",
    "Options also read MUSTER_<OPTION>.\n",
    (const struct option *const[]){wrapper_options, NULL},
    .variable_prefix = "MUSTER_",
    .programs = ONE_PROGRAM,
};
