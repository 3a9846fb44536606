#include "placement/slurm_job.h"

#include "base/clock.h"
#include "base/env.h"
#include "base/spawn.h"
#include "placement/allocation.h"

static uint64_t found_end; /* seconds since 1970; 0 until slurm_job_find_end has found it */

/* Runs the words of COMMAND, with the job's id after them and then LAST, which may be NULL. */
static void ask(const struct strv *env, const char *command, const char *last, struct buf *out)
{
    const char *job = env_get(env, "SLURM_JOB_ID");
    struct strv argv = {0}, settings = {0};

    if (!job)
        return;
    strv_add_words(&argv, span_of(command));
    strv_add(&argv, job);
    if (last)
        strv_add(&argv, last);
    strv_add_all(&settings, env->v);
    env_set(&settings, "SLURM_TIME_FORMAT", "%s");
    process_capture(argv.v, settings.v, out);
    strv_fini(&argv);
    strv_fini(&settings);
}

void slurm_job_show(const struct strv *env, struct buf *out)
{
    ask(env, "scontrol --details show job", NULL, out);
}

struct span slurm_field(struct span text, const char *key)
{
    for (struct span word; (word = span_word(&text)).len;)
        if (span_skip(&word, key))
            return word;
    return NO_BYTES;
}

/* The text from our job's record on. The job's id may also be that of a whole job array, whose
 * other tasks have records too. */
static struct span own_record(const char *job_id, struct span text)
{
    while (text.len) {
        struct span record = text, line = span_cut(&text, '\n');

        if (span_skip(&line, "JobId=") && job_id && span_is(span_word(&line), job_id))
            return record;
    }
    return NO_BYTES;
}

/* While a job's processes are being ended its state is COMPLETING, which hides the true state. */
enum slurm_fate slurm_read_fate(const char *job_id, struct span shown)
{
    struct span record = own_record(job_id, shown);
    struct span state = slurm_field(record, "JobState="), reason = slurm_field(record, "Reason=");
    enum slurm_fate fate = SLURM_ENDED;

    if (!state.len || span_among(state, "RUNNING SIGNALING SUSPENDED STOPPED RESIZING CONFIGURING"))
        fate = SLURM_RUNNING;
    else if (span_is(state, "TIMEOUT") || span_is(reason, "TimeLimit"))
        fate = SLURM_OUT_OF_TIME;
    else if (span_is(state, "NODE_FAIL") || span_is(reason, "NodeDown"))
        fate = SLURM_NODE_FAILED;
    else if (span_number(slurm_field(record, "PreemptTime="), UINT64_MAX, &(uint64_t){0}))
        fate = SLURM_PREEMPTED;
    else if (span_among(state, "CANCELLED COMPLETING") && span_is(reason, "None"))
        fate = SLURM_CANCELLED;
    return fate;
}

enum slurm_fate slurm_job_fate(const struct strv *env)
{
    struct buf text = {0};

    /* Slurm may be sending SIGTERM to all of the job's processes, and so end scontrol too. */
    for (int tries = 0; tries < 3 && !text.len; tries++)
        slurm_job_show(env, &text);

    enum slurm_fate fate = slurm_read_fate(env_get(env, "SLURM_JOB_ID"), buf_span(&text));

    buf_fini(&text);
    return fate;
}

/* A heterogeneous job has a record for each component. */
static bool read_nodes(struct span shown, struct hosts *nodes, struct error *err)
{
    for (struct span word; (word = span_word(&shown)).len;)
        if (span_skip(&word, "NodeList=") && word.len && !hosts_add_list(nodes, word, err))
            return false;
    return nodes->count;
}

void slurm_job_failed_nodes(const struct strv *env, struct hosts *failed)
{
    struct hosts first = {0}, now = {0};
    struct buf text = {0};
    struct error ignored; /* no node then counts as failed */
    const char *list = env_get(env, "SLURM_JOB_NODELIST");

    hosts_add_list(&first, span_of(list ? list : ""), &ignored);
    for (uint32_t i = 0; (list = allocation_component(env, "SLURM_JOB_NODELIST", i)); i++)
        hosts_add_list(&first, span_of(list), &ignored);
    slurm_job_show(env, &text);

    bool is_known =
        slurm_read_fate(env_get(env, "SLURM_JOB_ID"), buf_span(&text)) == SLURM_RUNNING &&
        read_nodes(buf_span(&text), &now, &ignored);
    for (size_t i = 0; is_known && i < first.count; i++)
        if (hosts_find(&now, first.v[i].name) == NO_HOST)
            hosts_add(failed, &first.v[i], &ignored);
    hosts_fini(&first);
    hosts_fini(&now);
    buf_fini(&text);
}

static bool has_no_kill_option(struct span line)
{
    for (struct span word; (word = span_word(&line)).len && word.ptr[0] != '#';)
        if (span_among(word, "-k --no-kill"))
            return true;
    return false;
}

bool slurm_read_no_kill(struct span text)
{
    while (text.len) {
        struct span line = span_trim(span_cut(&text, '\n'));

        if ((span_skip(&line, "#SBATCH") || span_skip(&line, "SubmitLine=")) &&
            has_no_kill_option(line))
            return true;
    }
    return false;
}

bool slurm_job_has_no_kill(const struct strv *env)
{
    bool found = env_get(env, "SBATCH_NO_KILL") || env_get(env, "SALLOC_NO_KILL");
    struct buf text = {0};

    if (!found) {
        ask(env, "scontrol write batch_script", "-", &text);
        slurm_job_show(env, &text); /* which has a SubmitLine in recent releases */
    }
    found |= slurm_read_no_kill(buf_span(&text));
    if (!found) {
        buf_clear(&text);
        ask(env, "sacct --allocations --noheader --parsable2 --format=SubmitLine --jobs", NULL,
            &text);
        found = has_no_kill_option(buf_span(&text));
    }
    buf_fini(&text);
    return found;
}

void slurm_job_find_end(const struct strv *env)
{
    struct buf text = {0};

    if (!env_get(env, "SLURM_JOB_END_TIME"))
        slurm_job_show(env, &text);

    struct span record = own_record(env_get(env, "SLURM_JOB_ID"), buf_span(&text));
    if (!span_is(slurm_field(record, "TimeLimit="), "UNLIMITED"))
        span_number(slurm_field(record, "EndTime="), UINT64_MAX / 1000, &found_end);
    buf_fini(&text);
}

uint64_t allocation_left_ms(void)
{
    const char *given = getenv("SLURM_JOB_END_TIME");
    uint64_t now = clock_wall_ms(), end = found_end;

    if (given ? !span_number(span_of(given), UINT64_MAX / 1000, &end) : !end)
        return UINT64_MAX;
    return MAX(end * 1000, now) - now;
}
