#include "cli/modes.h"

#include "base/log.h"
#include "cli/option.h"

/* The modes that start nothing, in the order in which they override each other. */
static const struct query {
    const char *name;
    const char *options; /* all that it has a use for */
    size_t words;        /* how many it takes besides those */
    bool is_lenient;     /* other words draw a warning, and not a refusal */
} queries[] = {
    {.name = "--help", .options = "--help", .is_lenient = true},
    {.name = "--version", .options = "--version", .is_lenient = true},
    {.name = "--keygen", .options = "--keygen -v"},
    {.name = "--status",
     .options = "--status --job --json --stacks --profile --ready -v",
     .words = 1},
    {.name = "--cancel", .options = "--cancel --job -v"},
    {.name = "--attach", .options = "--attach --job --show-ranks --stdin -v"},
    {.name = "--exec", .options = "--exec --job -v", .words = SIZE_MAX},
};

static const struct query *find_query(const struct options *o)
{
    const bool is_asked[LENGTH(queries)] = {o->help,   o->version, o->keygen, o->status,
                                            o->cancel, o->attach,  o->exec};

    for (size_t i = 0; i < LENGTH(queries); i++)
        if (is_asked[i])
            return &queries[i];
    return NULL;
}

static bool check_query(const struct options *o, const struct query *query, struct error *err)
{
    const struct strv *words = &o->apps.v[0].argv;
    const char *extra = words->count > query->words ? words->v[query->words]
                        : o->apps.count > 1         ? ":"
                                                    : NULL;

    for (size_t i = 0; i < o->norigins; i++) {
        const struct origin *origin = &o->origins[i];

        /* Tools put harmless options such as --allow-run-as-root on every line. */
        if (origin->level == FROM_COMMAND_LINE && origin->option->kind != OPTION_IGNORED &&
            !span_among(origin->name, query->options))
            notice("ignoring %s: it has no meaning with %s", origin->source, query->name);
    }
    if (extra && query->is_lenient)
        notice("ignoring '%s' and what follows: %s runs no program", extra, query->name);
    else if (extra && query->words == SIZE_MAX)
        return fail(err, "%s runs one command, so it cannot have the word ':'", query->name);
    else if (extra && !query->words && !o->keygen)
        return fail(err, "%s runs no program, so '%s' has no meaning; --job names the job",
                    query->name, extra);
    else if (extra)
        return fail(err, "%s takes one %s and runs no program, so '%s' has no meaning", query->name,
                    query->words ? "PID" : "FILE", extra);
    return true;
}

static void warn_if_given(const struct options *o, const char *names, const char *reason)
{
    for (size_t i = 0; i < o->norigins; i++)
        if (o->origins[i].level == FROM_COMMAND_LINE && span_among(o->origins[i].name, names))
            notice("ignoring %s: %s", o->origins[i].source, reason);
}

/* Scripts may pass the same options whatever the number of hosts or of restarts, so an option that
 * another merely leaves idle, as --restarts 0 does --final-status, draws no warning. */
static void check_launch(const struct options *o)
{
    if (!o->dry_run && !o->doctor)
        warn_if_given(o, "--json", "it is for --dry-run, --doctor and --status; see --report");
    warn_if_given(o, "--job", "it is for --status, --attach, --exec and --cancel");
    if (o->dry_run || o->doctor)
        warn_if_given(o, "--detach", "no job is started");
    if (!o->dry_run)
        warn_if_given(o, "--topology", "it is for --dry-run");
    else if (o->doctor)
        warn_if_given(o, "--doctor", "--dry-run asks no host");
    if (!o->idle_ms && !o->startup_ms && !options_origin(o, "--idle-timeout"))
        warn_if_given(o, "--progress", "it is for --idle-timeout and --startup-timeout");
    if (o->torchrun.called)
        return;
    if (!o->stdout_pattern && !o->stderr_pattern)
        warn_if_given(o, "--tee", "it is for --output-dir");
    if (o->tasks || o->pool)
        warn_if_given(o, "--fold --summary", "it is for a single job");
    if (o->join)
        warn_if_given(o, "--hostfile --default-hostfile -rf -nolocal",
                      "with --join the hosts come by themselves");
    else
        warn_if_given(o, "--node-rank --job-id --local-output", "it is for --join");
}

bool modes_check(const struct options *o, struct error *err)
{
    const struct query *query = find_query(o);

    if (query)
        return check_query(o, query, err);
    if (o->fetch.count &&
        !(o->ship || o->ship_files.count || o->ship_dir || o->ship_env || o->tasks)) {
        fail(err, "--fetch brings files back from a shipped copy, and nothing is shipped");
        return hint(err, "--ship-dir . ships this directory");
    }
    check_launch(o);
    return true;
}
