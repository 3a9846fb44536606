#include "cli/dialect.h"

#include <ctype.h>
#include <string.h>

#include "base/env.h"
#include "base/file.h"

bool dialect_set(struct options *o, char *const *values, struct error *err)
{
    static const char *const names[] = {"none", "openmpi", "hydra", "intel", "mvapich"};
    struct span name = span_of(values[0]);

    o->mapping.before_openmpi5 = span_is_nocase(name, "openmpi4");
    for (enum dialect each = DIALECT_NONE; each < LENGTH(names); each++) {
        if (span_is_nocase(o->mapping.before_openmpi5 ? SPAN("openmpi") : name, names[each])) {
            o->mapping.dialect = each;
            return true;
        }
    }
    return fail(err, "'%s' is not openmpi, openmpi4, hydra, intel, mvapich or none", values[0]);
}

void dialect_take_name(struct options *o, const char *name)
{
    struct span base = span_of(file_base_name(name));

    o->called_as = span_among(base, "mpirun mpiexec") ? CALLED_MPIRUN
                   : span_is(base, "mpiexec.hydra")   ? CALLED_HYDRA
                   : span_is(base, "mpirun_rsh")      ? CALLED_MPIRUN_RSH
                                                      : CALLED_MUSTER;
    if (o->called_as == CALLED_MPIRUN_RSH)
        o->mapping.dialect = DIALECT_MVAPICH;
    else if (o->called_as == CALLED_HYDRA && o->mapping.dialect != DIALECT_INTEL)
        o->mapping.dialect = DIALECT_HYDRA;
}

/* The options and variables that reveal each dialect. Intel MPI accepts Hydra's as well. */
static const char *const spellings[] = {
    [DIALECT_OPENMPI] = "mca gmca prtemca allow-run-as-root oversubscribe npernode app",
    [DIALECT_HYDRA] = "f hosts hostlist genv genvall genvlist launcher launcher-exec configfile "
                      "prepend-rank iface HYDRA_HOST_FILE",
    [DIALECT_INTEL] = "perhost bootstrap binding print-rank-map I_MPI_*",
};

static bool uses_any(const struct options *o, const char *names)
{
    for (size_t i = 0; i < o->norigins; i++)
        if (span_among(option_undashed(span_of(o->origins[i].source)), names))
            return true;
    return false;
}

bool dialect_is_contradicted(const struct options *o, bool is_open_mpi)
{
    if (is_open_mpi)
        return uses_any(o, spellings[DIALECT_HYDRA]);
    return uses_any(o, spellings[DIALECT_OPENMPI]) ||
           uses_any(o, "nooversubscribe bynode pernode rank-by loadbalance") ||
           o->binding.per_place || o->mapping.span;
}

/* Returns Open MPI or Hydra if the command line uses the spellings of that launcher alone, and
 * otherwise DIALECT_NONE. */
static enum dialect guess_family(const struct options *o)
{
    bool hydra = uses_any(o, spellings[DIALECT_HYDRA]);
    bool intel = env_get(o->environment, "I_MPI_ROOT") || uses_any(o, spellings[DIALECT_INTEL]);

    if (uses_any(o, spellings[DIALECT_OPENMPI]))
        return hydra ? DIALECT_NONE : DIALECT_OPENMPI;
    return hydra && !intel ? DIALECT_HYDRA : DIALECT_NONE;
}

static bool is_assignment(const char *word)
{
    size_t length = 0;

    while (isalnum((unsigned char)word[length]) || word[length] == '_')
        length++;
    return length && word[length] == '=' && !isdigit((unsigned char)word[0]);
}

/* mpirun_rsh takes host names, and then NAME=VALUE words, between the options and the program.
 * Moves both from APP's argv to its host list and its environment. */
static void take_leading_words(struct app *app, bool has_hosts)
{
    struct strv words = app->argv, hosts = {0};
    struct buf list = {0};
    size_t next = 0;

    while (has_hosts && next < app->count && app->count < words.count)
        strv_add(&hosts, words.v[next++]);
    while (next + 1 < words.count && is_assignment(words.v[next]) &&
           !span_is(env_name(words.v[next]), "MUSTER_SECRET"))
        strv_add(&app->env, words.v[next++]);
    if (next == 0)
        return;
    strv_join(&hosts, ",", &list);
    if (hosts.count)
        xreplace(&app->hosts, buf_string(&list));
    app->argv = (struct strv){0};
    strv_add_all(&app->argv, words.v + next);
    strv_fini(&words);
    strv_fini(&hosts);
    buf_fini(&list);
}

/* Hydra ignores the case of options, so its -N means -n. The parser has read -N as --ppn, which
 * this corrects. */
static void fold_capital_n(struct options *o)
{
    uint32_t per_host = 0;
    bool folded = false;

    for (const struct origin *origin = o->origins; origin && origin < o->origins + o->norigins;
         origin++) {
        bool capital = strcmp(origin->source, "-N") == 0;

        if (span_is(origin->name, "--ppn"))
            span_u32(span_trim(span_of(origin->value)), MAX_RANKS,
                     capital ? &o->apps.v[origin->app].count : &per_host);
        folded |= capital;
    }
    if (folded)
        o->mapping.per_host = per_host;
}

/* Open MPI 5 and PALS can place each program in its own way, but muster places all the programs of
 * a job alike. Warns if the command line expects otherwise. */
static void warn_of_placement_by_program(struct options *o)
{
    static const char *const names[] = {"--ppn",
                                        "--hostfile",
                                        "--gpus-per-rank",
                                        "--map-by",
                                        "--rank-by",
                                        "--bind-to",
                                        "--cpu-bind",
                                        "--mem-bind",
                                        "--depth",
                                        "-d",
                                        "--cpu-set",
                                        "I_MPI_PIN_DOMAIN",
                                        "I_MPI_PIN_PROCESSOR_LIST"};

    for (size_t i = 0; o->apps.count > 1 && i < LENGTH(names); i++) {
        const struct origin *last = options_origin(o, names[i]);
        bool differs = false, on_first = false;

        for (const struct origin *other = o->origins; last && other <= last; other++) {
            if (other->option != last->option || other->level != last->level)
                continue;
            differs |= other->app != last->app && strcmp(other->value, last->value) != 0;
            on_first |= other->app == 0;
        }
        if (last && last->level == FROM_COMMAND_LINE && (differs || !on_first))
            options_warn(o, "%s %s applies to every program, and not only to its own", last->source,
                         last->value);
    }
}

/* Unlike Open MPI's default slot count, I_MPI_PERHOST also applies to hosts in a list. A
 * scheduler's counts override it, unless I_MPI_JOB_RESPECT_PROCESS_PLACEMENT is off. */
static void widen_default_slots(struct options *o)
{
    const struct origin *slots = options_origin(o, "orte_set_default_slots");
    const char *respect = env_get(o->environment, "I_MPI_JOB_RESPECT_PROCESS_PLACEMENT");
    bool respects = true;

    if (!slots || strcmp(slots->source, "I_MPI_PERHOST") != 0)
        return;
    o->default_slots_for_lists = true;
    if (respect && option_truth(respect, &respects, &(struct error){0}) && !respects &&
        !o->mapping.per_host)
        o->mapping.per_host = o->default_slots;
}

void dialect_take_leading_words(struct options *o)
{
    take_leading_words(o->apps.v, o->mapping.dialect == DIALECT_MVAPICH && !o->hostfile &&
                                      !o->apps.v[0].hosts);
    for (size_t i = 1; i < o->apps.count; i++)
        take_leading_words(&o->apps.v[i], false);
}

/* Open MPI 4 maps and binds differently by default when a job has at most two ranks. A program with
 * no count is assumed to have many. */
static bool has_two_ranks_at_most(const struct options *o)
{
    uint64_t ranks = 0;

    for (size_t i = 0; i < o->apps.count; i++)
        if (!o->apps.v[i].is_helper)
            ranks += o->apps.v[i].count ? o->apps.v[i].count : MAX_RANKS;
    return ranks <= 2;
}

/* Whether --map-by comes from a variable or a file other than HYDRA_MAPPING, such as muster's own
 * defaults, which the other launcher would not have read. */
static bool is_mapped_by_default(const struct options *o)
{
    const struct origin *map = options_origin(o, "--map-by");

    return map && map->level != FROM_COMMAND_LINE && strcmp(map->source, "HYDRA_MAPPING") != 0;
}

/* A dialect that is only implied by the program's MPI library must never make muster refuse a
 * command line that it would otherwise run. */
void dialect_settle(struct options *o)
{
    struct mapping *m = &o->mapping;
    bool guesses = m->dialect == DIALECT_NONE && !options_origin(o, "--dialect");

    if (m->dialect == DIALECT_OPENMPI && !m->overfill_given && !m->dialect_is_implied)
        m->deal.refuse_overfill = true;
    /* Hydra refuses -N together with -n, and reads -H as a request for help. A line that has those
     * options does not mean Hydra's -N. */
    if (m->dialect == DIALECT_HYDRA && !(m->dialect_is_implied && uses_any(o, "n np c H")))
        fold_capital_n(o);
    m->is_small = has_two_ranks_at_most(o);
    m->keeps_own_mapping = m->dialect_is_implied && is_mapped_by_default(o);
    widen_default_slots(o);
    warn_of_placement_by_program(o);
    if (uses_any(o, "disable-auto-cleanup") && !o->survive)
        options_warn(o, "-disable-auto-cleanup lets the other ranks run on, but does not tell them "
                        "of a death as Hydra does; --survive tells them");
    if (guesses)
        o->family = guess_family(o);
    /* A CPU set with a ':' names cores within a socket. Only Open MPI has that form, so the numbers
     * are Open MPI's logical ones. */
    o->binding.logical |= o->binding.cpu_set && strchr(o->binding.cpu_set, ':');
    o->binding.meant_logical = (guesses || m->dialect_is_implied) && !o->binding.logical;
}
