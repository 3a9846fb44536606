#include "launcher/launch.h"

#include "base/text.h"
#include "doctor/coordinator.h"

static bool deliver(void *ctx, const struct message *m)
{
    struct launch *l = ctx;

    if (m->type == MSG_NOTE) {
        output_note(l->output, l->plan->hosts.v[m->host].name, &m->note);
        return true;
    }
    if (m->type == MSG_FINDINGS || m->type == MSG_PROBED)
        return l->doctor && doctor_take(l->doctor, m);
    return job_take(l->job, m);
}

static size_t backlog(void *ctx, enum lane lane)
{
    return output_backlog(((struct launch *)ctx)->output, lane);
}

static bool unreached(void *ctx, uint32_t host, const struct error *why)
{
    struct launch *l = ctx;

    if (l->doctor && host != NO_HOST)
        doctor_note_unreached(l->doctor, host, why);
    else
        job_fail(l->job, host == NO_HOST ? CAUSE_START : CAUSE_HOST_UNREACHED, why);
    return l->doctor;
}

static void send_to_tree(void *ctx, const struct message *m)
{
    struct launch *l = ctx;

    if (l->tree)
        tree_send(l->tree, m);
}

static bool is_congested(void *ctx, enum lane lane)
{
    return tree_is_congested(((struct launch *)ctx)->tree, lane);
}

static void describe_wait(void *ctx, struct buf *out)
{
    struct launch *l = ctx;

    if (l->examining)
        buf_puts(out, "the hosts to be examined");
    else if (l->tree)
        tree_describe_missing(l->tree, out);
}

static bool describe_progress(void *ctx, struct buf *out)
{
    struct launch *l = ctx;

    job_describe_wait(l->job, out);
    return l->job->stage == JOB_JOIN;
}

void launch_init(struct launch *l, struct loop *loop, struct plan *plan, struct tree_access access,
                 struct output *output, struct input *input)
{
    static const struct job_ops ops = {send_to_tree, is_congested, describe_wait};

    *l = (struct launch){loop, plan, access, output};
    l->job = job_new(loop, plan, output, input, 1, &ops, l);
    l->doctor = plan->options->doctor ? doctor_new(loop, plan) : NULL;
    l->progress = (struct progress){loop, output, describe_progress, l};
}

void launch_fini(struct launch *l)
{
    job_free(l->job);
    doctor_free(l->doctor);
    if (l->tree)
        tree_free(l->tree);
}

static void start_job(struct launch *l)
{
    struct job *job = l->job;
    struct buf hosts = {0};

    tree_hosts_up(l->tree, &hosts);
    job_announce(job, buf_span(&hosts), l->tree->info);
    l->examining = l->doctor;
    if (l->doctor)
        doctor_begin(l->doctor, job->context.tree, job->context.id, buf_span(&hosts),
                     l->tree->info);
    else
        job_start(job);
    buf_fini(&hosts);
}

static void advance_doctor(struct launch *l)
{
    struct buf text = {0};
    struct error why;
    size_t problems;

    if (!doctor_advance(l->doctor, &text, &problems))
        return;
    output_print(l->output, buf_span(&text));
    buf_fini(&text);
    fail(&why, "found %zu problem%s", problems, plural(problems));
    if (problems)
        job_fail(l->job, CAUSE_START, &why);
    job_finish(l->job);
}

static void provide_hosts(struct launch *l)
{
    static const struct tree_ops ops = {deliver, backlog, unreached};
    struct job *job = l->job;

    if (l->tree && l->tree->stage == TREE_OVER) {
        tree_free(l->tree);
        l->tree = NULL;
    }
    if (!l->tree) {
        job_enter(job, l->access.join_server ? JOB_JOIN : JOB_LAUNCH);
        l->tree = tree_new(l->loop, l->plan, l->access, &ops, l);
    }
    tree_advance(l->tree);
    if (l->tree->stage != TREE_JOINING)
        job_enter(job, JOB_LAUNCH);
    if (l->tree->stage == TREE_UP && !job->attempt.outcome.must_end && !l->examining)
        start_job(l);
    if (l->examining)
        advance_doctor(l);
}

/* A tree that has lost a host is built anew for the next attempt. */
static void end_tree_if_due(struct launch *l)
{
    struct job *job = l->job;
    bool due =
        job->stage >= JOB_END && (job->is_final || l->tree->failed || l->tree->stage < TREE_UP);

    if (!due || l->tree->stage == TREE_OVER ||
        (l->tree->stage == TREE_ENDING && l->insisted == job->stopped))
        return;
    job->awaits_tree = true;
    l->insisted = job->stopped;
    tree_end(l->tree, job->stopped ? END_SURELY : END_PATIENTLY);
}

static void step(struct launch *l)
{
    struct job *job = l->job;

    if (job->stage < JOB_SHIP)
        provide_hosts(l);
    job_advance(job);
    end_tree_if_due(l);
    tree_advance(l->tree);
    if (l->tree->stage != TREE_OVER || !job->awaits_tree)
        return;
    job_hosts_gone(job);
    job_advance(job);
    if (!job->is_final)
        tree_say_goodbye(l->tree, &job->verdict, true);
}

bool launch_advance(struct launch *l)
{
    struct job *job = l->job;
    enum job_stage before;
    uint32_t restart;

    do {
        before = job->stage;
        restart = job->attempt.restart;
        step(l);
    } while (job->stage != before || job->attempt.restart != restart);
    progress_set(&l->progress, job->stage < JOB_RUN && !l->examining);
    return job->stage != JOB_OVER;
}

void launch_kill(struct launch *l)
{
    job_kill(l->job);
    l->job->awaits_tree = l->tree->stage != TREE_OVER;
    l->insisted = true;
    tree_end(l->tree, END_AT_ONCE);
}

void launch_suspend(struct launch *l, bool suspended)
{
    tree_suspend(l->tree, suspended);
}

void launch_say_goodbye(struct launch *l, const struct error *verdict)
{
    tree_say_goodbye(l->tree, verdict, false);
}
