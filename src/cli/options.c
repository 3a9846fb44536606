#include "cli/options.h"

#include "base/env.h"
#include "cli/compat.h"
#include "cli/defaults.h"
#include "cli/dialect.h"
#include "cli/failures.h"
#include "cli/intel_pin.h"
#include "cli/library_dialect.h"
#include "cli/parameters.h"
#include "cli/parse.h"
#include "cli/suggest.h"
#include "cli/table.h"

static const struct option *const tables[] = {own_options, foreign_options, NULL};

static const struct syntax launcher_syntax = {
    .command = "muster",
    .usage = "Usage: muster [OPTION...] PROGRAM [ARGUMENT...] [: [OPTION...] PROGRAM ...]\n",
    .epilogue = "Options also read MUSTER_<OPTION>. muster(1) has Open MPI's and Hydra's too.\n",
    .tables = tables,
    .targets = tables,
    .variable_prefix = "MUSTER_",
    .programs = SEVERAL_PROGRAMS,
};

void options_help(const struct options *o, struct buf *out)
{
    syntax_help(o->syntax, out);
}

bool options_own_variable(const char *entry)
{
    return syntax_option_of_variable(&launcher_syntax, entry) ||
           span_among(env_name(entry), "MUSTER_SECRET MUSTER_SHIP_DIR MUSTER_HEARTBEAT MUSTER_NIC "
                                       "MUSTER_LISTEN MUSTER_ALLOW");
}

static void warn_of_misspelt_variables(struct options *o)
{
    for (size_t i = 0; i < o->environment->count; i++) {
        const char *entry = o->environment->v[i];
        struct span name = env_name(entry);

        /* MUSTER_RESTART is no misspelling of MUSTER_RESTARTS. Ranks are given it, and a rank may
         * start a muster of its own. */
        if (!span_skip(&name, "MUSTER_") || options_own_variable(entry) || span_is(name, "RESTART"))
            continue;

        struct span nearest = suggest_option((const struct option *[]){own_options, NULL}, name);
        if (nearest.len && !option_find(own_options, nearest)->no_variable)
            options_warn(o, "ignoring MUSTER_%.*s: did you mean the variable for %.*s?",
                         SPAN_ARG(name), SPAN_ARG(nearest));
    }
}

/* Copies the job-wide list of inherited variables and working directory to each program that has
 * none of its own. */
static void spread_settings(struct options *o)
{
    const struct origin *wdir = options_origin(o, "--wdir");
    bool shares_directory =
        wdir && (o->mapping.dialect == DIALECT_NONE || wdir->level != FROM_COMMAND_LINE ||
                 span_is(option_undashed(span_of(wdir->source)), "gwdir"));

    for (struct app *app = o->apps.v; app < o->apps.v + o->apps.count; app++) {
        if (!app->inherit)
            xreplace(&app->inherit, o->inherit);
        if (!app->directory && shares_directory)
            xreplace(&app->directory, o->apps.v[0].directory);
    }
}

/* The last line of a file of programs, or a trailing ':', leaves an empty program. Drops that
 * program, or fails if it has options of its own. */
static bool drop_empty_program(struct options *o, struct error *err)
{
    struct app *last = options_app(o);
    const struct origin *file = options_origin(o, "--app");

    if (last->argv.count)
        return true;
    if (o->apps.count == 1)
        return !file || o->tasks || o->doctor || fail(err, "%s names no program", file->value);
    if (last->count || last->hosts || last->directory || last->path || last->inherit ||
        last->is_helper) {
        fail(err, "a program must come after ':' and its options");
        return options_hint_at_colon(o, err);
    }
    if (!file)
        options_warn(o, "ignoring the last ':', which no program follows; to pass ':' to a "
                        "program, use sh -c 'PROGRAM ... :'");
    strv_fini(&last->env);
    o->apps.count--;
    return true;
}

/* Whether muster should imitate the launcher of the program's MPI library. A pool deals out hosts
 * and CPUs by its own rules, whatever name muster was run under. */
static bool stands_in_for_library(const struct options *o)
{
    return (o->called_as == CALLED_MPIRUN || o->called_as == CALLED_HYDRA) && !o->pool &&
           !o->tasks && !o->status && !env_get(o->environment, "MUSTER_POOL");
}

/* A LeaderWorkerSet gives each Pod its leader's address and its group's size, so there `--join
 * PORT` needs neither a host nor --nodes. */
static bool complete_join_from_pod(struct options *o, struct error *err)
{
    const char *leader = options_getenv(o, "LWS_LEADER_ADDRESS");
    const char *size = options_getenv(o, "LWS_GROUP_SIZE");
    struct span port = span_of(o->join ? o->join : "");

    span_skip(&port, ":");
    if (leader && port.len && !span_has(port, ':')) {
        char *whole = xformat("%s:%.*s", leader, SPAN_ARG(port));

        free(o->join);
        o->join = whole;
    }
    return !o->join || o->nodes || !size || failures_set_nodes(o, (char *[]){(char *)size}, err) ||
           fail_at(err, "LWS_GROUP_SIZE: ");
}

static bool has_ranks(const struct options *o, struct error *err)
{
    for (size_t i = 0; i < o->apps.count; i++)
        if (!o->apps.v[i].is_helper)
            return true;
    fail(err, "--helper: there is no other program to serve");
    return hint(err, "write `muster --helper HELPER : PROGRAM`");
}

bool options_settle(struct options *o, struct error *err)
{
    if (!drop_empty_program(o, err) || !has_ranks(o, err) || !complete_join_from_pod(o, err) ||
        !failures_settle(o, err))
        return false;
    if (o->debugger.count)
        o->stdin_rank = o->debug_rank;
    dialect_take_leading_words(o);
    if (stands_in_for_library(o))
        library_dialect_apply(o);
    dialect_settle(o);
    spread_settings(o);
    intel_pin_settle(o);
    if (!binding_settle(&o->binding, &o->mapping, err))
        return false;
    if (o->launch_ms == UNSET)
        o->launch_ms = o->join ? 600000 : 30000;
    return true;
}

/* Ranks are given MUSTER_NODES and MUSTER_NODE_RANK. A muster that a rank starts must not read
 * those two as options. */
static bool read_own_variables(struct options *o, struct error *err)
{
    bool in_rank = env_get(o->environment, "MUSTER_RANK");

    return parse_variables(o, in_rank ? "MUSTER_NODES MUSTER_NODE_RANK" : "", err);
}

bool options_read_own(struct options *o, const struct strv *env, struct error *err)
{
    options_init(o, &launcher_syntax, env);
    warn_of_misspelt_variables(o);
    return defaults_read_site(o, err) && defaults_read_user(o, err) && read_own_variables(o, err);
}

bool options_parse_as(struct options *o, const char *name, char *const *argv,
                      const struct strv *env, struct error *err)
{
    options_init(o, &launcher_syntax, env);
    warn_of_misspelt_variables(o);
    if (!defaults_read_site(o, err) || !parameters_read_files(o, err) ||
        !defaults_read_user(o, err))
        return false;
    dialect_take_name(o, name);
    return parameters_read_variables(o, err) && read_own_variables(o, err) &&
           parse_words(o, argv, err) && options_settle(o, err);
}

bool options_parse(struct options *o, char *const *argv, const struct strv *env, struct error *err)
{
    return options_parse_as(o, "muster", argv, env, err);
}

bool options_parse_line(struct options *o, char *const *argv, const struct strv *env,
                        struct error *err)
{
    options_init(o, &launcher_syntax, env);
    o->level = FROM_COMMAND_LINE;
    return parse_words(o, argv, err) && options_settle(o, err);
}
