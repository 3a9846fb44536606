#include "cli/dialect.h"

#include <ctype.h>
#include <string.h>

#include "base/env.h"
#include "base/file.h"

bool dialect_set(struct options *o, char *const *values, struct error *err)
{
    static const char *const names[] = {"none", "openmpi", "hydra", "intel", "mvapich"};

    for (enum dialect each = DIALECT_NONE; each < LENGTH(names); each++) {
        if (span_is_nocase(span_of(values[0]), names[each])) {
            o->mapping.dialect = each;
            return true;
        }
    }
    return fail(err, "'%s' is not openmpi, hydra, intel, mvapich or none", values[0]);
}

enum dialect dialect_of_name(const char *program)
{
    struct span name = span_of(file_base_name(program));

    return span_is(name, "mpiexec.hydra") ? DIALECT_HYDRA
           : span_is(name, "mpirun_rsh")  ? DIALECT_MVAPICH
                                          : DIALECT_NONE;
}

/* The one family whose spellings the line uses, if there is one. Intel MPI has Hydra's too. */
static enum dialect guess_family(struct options *o)
{
    static const char *const spellings[] = {
        [DIALECT_OPENMPI] = "mca gmca prtemca allow-run-as-root oversubscribe npernode app",
        [DIALECT_HYDRA] =
            "f hosts hostlist genv genvall genvlist launcher launcher-exec configfile "
            "prepend-rank iface HYDRA_HOST_FILE",
        [DIALECT_INTEL] = "perhost bootstrap binding print-rank-map I_MPI_*",
    };
    bool used[LENGTH(spellings)] = {[DIALECT_INTEL] = env_get(o->environment, "I_MPI_ROOT")};

    for (const struct origin *origin = o->origins; origin && origin < o->origins + o->norigins;
         origin++)
        for (enum dialect each = DIALECT_OPENMPI; each < LENGTH(spellings); each++)
            used[each] |= span_among(option_undashed(span_of(origin->source)), spellings[each]);
    if (used[DIALECT_OPENMPI])
        return used[DIALECT_HYDRA] ? DIALECT_NONE : DIALECT_OPENMPI;
    return used[DIALECT_HYDRA] && !used[DIALECT_INTEL] ? DIALECT_HYDRA : DIALECT_NONE;
}

static bool is_assignment(const char *word)
{
    size_t length = 0;

    while (isalnum((unsigned char)word[length]) || word[length] == '_')
        length++;
    return length && word[length] == '=' && !isdigit((unsigned char)word[0]);
}

/* mpirun_rsh has hosts, and then NAME=VALUE, between the options and the program. */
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

/* Hydra folds case, so its -N is -n, where we took it for --ppn. */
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

/* Open MPI 5 and PALS can place each program in its own way, and muster has one way for a job. */
static void warn_of_placement_by_program(struct options *o)
{
    static const char *const names[] = {"--ppn",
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
        if (last && (differs || !on_first))
            options_warn(o, "%s %s applies to every program, and not only to its own", last->source,
                         last->value);
    }
}

/* I_MPI_PERHOST reaches further than Open MPI's default slots. A batch system's counts beat it,
 * unless Intel's launcher is told not to respect them. */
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

void dialect_settle(struct options *o)
{
    struct mapping *m = &o->mapping;
    bool guesses = m->dialect == DIALECT_NONE && !options_origin(o, "--dialect");

    take_leading_words(o->apps.v,
                       m->dialect == DIALECT_MVAPICH && !o->hostfile && !o->apps.v[0].hosts);
    for (size_t i = 1; i < o->apps.count; i++)
        take_leading_words(&o->apps.v[i], false);
    if (m->dialect == DIALECT_OPENMPI && !m->overfill_given)
        m->deal.refuse_overfill = true;
    if (m->dialect == DIALECT_HYDRA)
        fold_capital_n(o);
    widen_default_slots(o);
    warn_of_placement_by_program(o);
    if (guesses)
        o->family = guess_family(o);
    /* Only Open MPI has --cpu-set, and only its cores can be named within a socket. */
    o->binding.logical |= o->binding.cpu_set && strchr(o->binding.cpu_set, ':');
    o->binding.meant_logical = guesses && !o->binding.logical;
}
