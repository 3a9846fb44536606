#include "boot/agent/slurm.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/env.h"
#include "placement/allocation.h"
#include "placement/environment.h"
#include "placement/slurm_job.h"

enum { STEPS_MAX = 1024, GRES_KINDS_MAX = 32, GRES_NAME_MAX = 64 };

#define NO_COMPONENT UINT32_MAX

/* A Slurm that has --external-launcher puts that option in these variables of every job. */
static bool has_external_launcher(const struct strv *env)
{
    static const char *const names[] = {"OMPI_MCA_plm_slurm_args", "PRTE_MCA_plm_slurm_args",
                                        "HYDRA_LAUNCHER_EXTRA_ARGS",
                                        "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS"};

    for (size_t i = 0; i < LENGTH(names); i++)
        if (env_get(env, names[i]) && strstr(env_get(env, names[i]), SLURM_EXTERNAL_LAUNCHER))
            return true;
    return false;
}

static struct slurm_step *step_for(struct slurm_steps *s, uint32_t component, const char *gres)
{
    for (size_t i = 0; i < s->count; i++)
        if (s->v[i]->component == component &&
            (gres && s->v[i]->gres ? strcmp(gres, s->v[i]->gres) == 0 : gres == s->v[i]->gres))
            return s->v[i];

    struct slurm_step *step = NEW(struct slurm_step);
    *step = (struct slurm_step){.component = component,
                                .external_launcher = s->count && s->v[0]->external_launcher};
    xreplace(&step->gres, gres);
    return *PUSH(s->v, s->count) = step;
}

static void add_to_list(struct buf *list, struct span more)
{
    buf_printf(list, "%s%.*s", list->len ? "," : "", SPAN_ARG(more));
}

/* A host that is in two components gets its daemon in the first of them. */
static bool add_hosts(struct slurm_steps *s, struct span list, uint32_t component, const char *gres)
{
    struct hosts hosts = {0};
    struct error ignored;
    bool valid = s->count < STEPS_MAX && hosts_add_list(&hosts, list, &ignored);
    struct slurm_step *step = valid ? step_for(s, component, gres) : NULL;

    if (step)
        add_to_list(&step->hosts, list);
    for (size_t i = 0; step && i < hosts.count; i++)
        if (!table_get(&s->by_host, span_of(hosts.v[i].name)))
            table_put(&s->by_host, span_of(hosts.v[i].name), step);
    hosts_fini(&hosts);
    return valid;
}

/* Slurm 22.05 refuses a step if too many of the job's hosts lack its GRES, even those that the step
 * does not name, unless it excludes them. */
static void exclude_each_other(struct slurm_steps *s)
{
    for (size_t i = 0; i < s->count; i++)
        for (size_t j = 0; s->v[i]->gres && j < s->count; j++)
            if (j != i && s->v[j]->gres && s->v[j]->component == s->v[i]->component)
                add_to_list(&s->v[i]->excluded, buf_span(&s->v[j]->hosts));
}

static void add_components(struct slurm_steps *s, const struct strv *env)
{
    const char *list;

    for (uint32_t i = 0; (list = allocation_component(env, "SLURM_JOB_NODELIST", i)); i++)
        add_hosts(s, span_of(list), i, NULL);
}

void slurm_steps_init(struct slurm_steps *s, const struct strv *env)
{
    *s = (struct slurm_steps){0};
    step_for(s, NO_COMPONENT, NULL)->external_launcher = has_external_launcher(env);
    add_components(s, env);
}

void slurm_steps_fini(struct slurm_steps *s)
{
    table_fini(&s->by_host, NULL);
    for (size_t i = 0; i < s->count; i++) {
        free(s->v[i]->gres);
        buf_fini(&s->v[i]->hosts);
        buf_fini(&s->v[i]->excluded);
        free(s->v[i]);
    }
    free(s->v);
}

/* Slurm ignores --no-kill beside --external-launcher, and would kill every daemon with one node. */
void slurm_steps_outlive_nodes(struct slurm_steps *s)
{
    for (size_t i = 0; i < s->count; i++)
        s->v[i]->external_launcher = false;
}

/* On one of the job's hosts, Slurm's variables show whether there are GPUs. salloc's may not. */
bool slurm_must_ask(const struct slurm_steps *s, const struct strv *env)
{
    return env_get(env, "SLURM_JOB_ID") && !s->v[0]->external_launcher &&
           (!env_get(env, "SLURMD_NODENAME") ||
            environment_has_any(env, "SLURM_GPUS* SLURM_JOB_GPUS SLURM_STEP_GPUS SLURM_HET_SIZE"));
}

struct gres {
    struct span name;
    uint64_t count;
};

/* Takes "gpu:a100:2(IDX:0,3)" or "bandwidth:lustre(CNT:400)", and the comma after it. */
static bool take_gres(struct span *rest, struct gres *gres)
{
    struct span head = span_cut(rest, '('), detail = span_cut(rest, ')'), count = NO_BYTES;

    span_skip(rest, ",");
    gres->name = span_cut(&head, ':');
    while (head.len)
        count = span_cut(&head, ':');
    if (span_skip(&detail, "CNT:"))
        count = detail;
    for (size_t i = 0; i < gres->name.len; i++)
        if (!isalnum((unsigned char)gres->name.ptr[i]) && !strchr("_-.", gres->name.ptr[i]))
            return false;
    return gres->name.len && gres->name.len <= GRES_NAME_MAX &&
           span_number(count, UINT64_MAX / GRES_KINDS_MAX, &gres->count);
}

/* Writes the value for --gres, given the LIST that scontrol prints for a host. Types, such as a100,
 * are left out, since a step may name one only if the job's request did. */
static bool write_gres_option(struct span list, struct buf *option)
{
    struct gres held[GRES_KINDS_MAX], next;
    size_t count = 0;

    for (size_t seen = 0; list.len; seen++) {
        size_t i = 0;

        if (seen == GRES_KINDS_MAX || !take_gres(&list, &next))
            return false;
        while (i < count && !span_equal(held[i].name, next.name))
            i++;
        if (i < count)
            held[i].count += next.count;
        else if (next.count)
            held[count++] = next;
    }
    buf_puts(option, count ? "" : "none");
    for (size_t i = 0; i < count; i++)
        buf_printf(option, "%s%.*s:%" PRIu64, i ? "," : "", SPAN_ARG(held[i].name), held[i].count);
    return true;
}

/* The text has a record for each component, or for each task of a job array:
 *
 *     JobId=8 HetJobId=7 HetJobOffset=1 JobName=...
 *        ...
 *          Nodes=n[2-3] CPU_IDs=0-3 Mem=400 GRES=gpu:a100:2(IDX:0-1) */
bool slurm_steps_read(struct slurm_steps *s, const struct strv *env, struct span text)
{
    const char *job = env_get(env, "SLURM_JOB_ID");
    uint32_t component = NO_COMPONENT;
    struct buf option = {0};
    bool ours = false, found = false;

    table_fini(&s->by_host, NULL);
    while (job && text.len) {
        struct span line = span_cut(&text, '\n'), first = line;

        if (span_skip(&first, "JobId=")) {
            ours = span_is(span_word(&first), job) || span_is(slurm_field(line, "HetJobId="), job);
            if (!span_u32(slurm_field(line, "HetJobOffset="), MAX_HOSTS, &component))
                component = NO_COMPONENT;
        } else if (ours && span_skip(&first, "     Nodes=")) {
            buf_clear(&option);
            found |= write_gres_option(slurm_field(line, "GRES="), &option) &&
                     add_hosts(s, span_word(&first), component, buf_string(&option));
        }
    }
    exclude_each_other(s);
    add_components(s, env);
    buf_fini(&option);
    return found;
}

const struct slurm_step *slurm_step_of(const struct slurm_steps *s, const char *host)
{
    const struct slurm_step *step = table_get(&s->by_host, span_of(host));

    return step ? step : s->v[0];
}

/* A step with no request for CPUs gets all of them, and --mem=0 gets it all of the memory. With
 * --no-kill, a node's failure ends the step only on that node. */
void slurm_step_arguments(const struct slurm_step *step, const struct strv *hosts,
                          struct strv *argv)
{
    struct buf list = {0};

    strv_add_words(argv, SPAN("--overlap --mpi=none --ntasks-per-node=1 --cpu-bind=none --mem=0 "
                              "--export=ALL --no-kill --kill-on-bad-exit=0 --wait=0 --input=all "
                              "--job-name=musterd"));
    if (step->external_launcher)
        strv_add(argv, SLURM_EXTERNAL_LAUNCHER);
    if (step->component != NO_COMPONENT)
        strv_add_take(argv, xformat("--het-group=%u", step->component));
    if (step->gres)
        strv_add_take(argv, xformat("--gres=%s", step->gres));
    if (step->excluded.len)
        strv_add_take(argv, xformat("--exclude=%.*s", SPAN_ARG(buf_span(&step->excluded))));
    strv_add_take(argv, xformat("--nodes=%zu", hosts->count));
    strv_add_take(argv, xformat("--ntasks=%zu", hosts->count));
    buf_puts(&list, "--nodelist=");
    strv_join(hosts, ",", &list);
    strv_add(argv, buf_string(&list));
    buf_fini(&list);
}
