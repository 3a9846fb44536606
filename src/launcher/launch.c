#include "launcher/launch.h"

#include <signal.h>

#include "base/text.h"
#include "doctor/coordinator.h"
#include "placement/host_set.h"

enum {
    FIRST_SETTLE_MS = 3000, /* for more hosts to come, once there are enough */
    SETTLE_MS = 1000,       /* the same, at a restart or a growth */
    RETRY_MS = 10000,       /* between tries to reach lost hosts while the job runs */
};

static const char *name_of(const struct launch *l, uint32_t host)
{
    return l->plan->hosts.v[host].name;
}

static bool is_waiting(const struct launch *l)
{
    return l->job->stage < JOB_SHIP;
}

static bool may_lack_hosts(const struct launch *l)
{
    return l->members.least < l->tree->names.count;
}

/* Before the ranks start, a host's failure is the job's only if too few can still come. */
static void note_failed_host(struct launch *l, enum cause cause, const struct error *why)
{
    const struct tree *t = l->tree;
    bool may_rejoin = l->access.join_server && l->plan->tree.resilient;

    if (t->names.count - t->failed < l->members.least && !may_rejoin)
        job_fail(l->job, cause, why);
    else
        notice("%s", why->cause);
}

static bool deliver(void *ctx, const struct message *m)
{
    struct launch *l = ctx;

    if (is_waiting(l) && l->waiting && (m->type == MSG_LOST || m->type == MSG_LEAVING)) {
        struct error why = error_from_text(m->type == MSG_LOST ? m->lost.why : m->error);

        note_failed_host(l, CAUSE_HOST_LOST, &why);
    }
    switch (m->type) {
    case MSG_NOTE:
        output_note(l->output, name_of(l, m->host), &m->note);
        return true;
    case MSG_SIGNALLED:
        job_signal(l->job, m->signal);
        return true;
    case MSG_FINDINGS:
    case MSG_PROBED:
        return l->doctor && doctor_take(l->doctor, m);
    default:
        return job_take(l->job, m);
    }
}

static size_t backlog(void *ctx, enum lane lane)
{
    return output_backlog(((struct launch *)ctx)->output, lane);
}

static bool unreached(void *ctx, uint32_t host, const struct error *why)
{
    struct launch *l = ctx;

    if (host == NO_HOST || (l->job->context.growing && host >= l->first_added))
        job_fail(l->job, CAUSE_START, why);
    else if (l->doctor)
        doctor_note_unreached(l->doctor, host, why);
    else if (!l->tree)
        job_fail(l->job, CAUSE_HOST_UNREACHED, why);
    else if (is_waiting(l))
        note_failed_host(l, CAUSE_HOST_UNREACHED, why);
    else
        trace("%s", why->cause);
    return l->doctor || (l->tree && may_lack_hosts(l));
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

/* A spare that a spawn has used is one no longer. */
static void list_spares(void *ctx, struct strv *names)
{
    const struct launch *l = ctx;
    const struct rank_table *ranks = &l->job->attempt.ranks;
    bool *is_active = xcalloc(l->tree->names.count, sizeof *is_active);

    for (size_t i = 0; i < l->members.nactive; i++)
        is_active[l->members.active[i]] = true;
    for (uint32_t host = 0; l->job->context.active && host < l->tree->names.count; host++)
        if (l->tree->states[host] == HOST_UP && !is_active[host] &&
            !(host < ranks->nloads && ranks->loads[host].used))
            strv_add(names, name_of(l, host));
    if (l->access.join_server)
        join_server_list_waiting(l->access.join_server, names);
    free(is_active);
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
    static const struct job_ops ops = {send_to_tree, is_congested, describe_wait, list_spares};
    const struct options *o = plan->options;
    uint32_t offered = o->join ? o->nodes : (uint32_t)plan->hosts.count - o->spares;
    uint32_t most = o->nodes ? MIN(o->nodes, offered) : offered;

    *l = (struct launch){loop, plan, access, output};
    l->job = job_new(loop, plan, output, input, 1, &ops, l);
    l->job->context.may_grow = !o->join;
    l->doctor = o->doctor ? doctor_new(loop, plan) : NULL;
    l->progress = (struct progress){loop, output, describe_progress, l};
    membership_init(&l->members, o->nodes ? o->least_nodes : most, most);
}

void launch_fini(struct launch *l)
{
    timer_stop(&l->settle);
    timer_stop(&l->retry);
    timer_stop(&l->deadline);
    job_free(l->job);
    doctor_free(l->doctor);
    membership_fini(&l->members);
    if (l->tree)
        tree_free(l->tree);
}

static void tell_replacement(void *ctx, struct replacement r)
{
    const struct launch *l = ctx;

    if (r.set_aside)
        notice("%s is set aside, having been blamed again and again; %s takes its place",
               name_of(l, r.old), name_of(l, r.new));
    else if (l->tree->states[r.old] == HOST_ABSENT)
        return;
    else if (r.new != NO_HOST)
        notice("%s takes the place of %s", name_of(l, r.new), name_of(l, r.old));
    else
        notice("going on without %s", name_of(l, r.old));
}

static void stop_waiting(struct launch *l)
{
    l->waiting = l->settling = false;
    timer_stop(&l->settle);
    timer_stop(&l->deadline);
}

static void start_job(struct launch *l)
{
    struct job *job = l->job;
    struct buf hosts = {0};

    stop_waiting(l);
    tree_hosts_up(l->tree, &hosts);
    job_enter(job, JOB_LAUNCH);
    job_announce(job, buf_span(&hosts), l->tree->info);
    l->examining = l->doctor;
    if (l->doctor) {
        doctor_begin(l->doctor, job->context.tree, job->context.id, buf_span(&hosts),
                     l->tree->info);
    } else {
        if (l->plan->tree.resilient || l->tree->names.count > l->members.most) {
            membership_choose(&l->members, buf_span(&hosts), tell_replacement, l);
            job->context.active = l->members.active;
            job->context.nactive = l->members.nactive;
        }
        job_start(job);
    }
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

/* True once MS have passed since the first call. */
static bool has_settled(struct launch *l, uint32_t ms)
{
    if (!l->settling)
        timer_start(&l->settle, l->loop, ms, NULL, NULL);
    l->settling = true;
    return !timer_running(&l->settle);
}

static bool has_enough_hosts(struct launch *l, bool first)
{
    const struct tree *t = l->tree;
    size_t coming = t->starting + t->detached;

    if (l->doctor)
        return coming == 0;
    if (t->up < l->members.least)
        return false;
    /* A restart does not wait for logins that it can do without. Hosts that joined need none. */
    return coming == 0 || (!first && t->up >= l->members.most && !t->detached && !t->joiners) ||
           has_settled(l, first ? FIRST_SETTLE_MS : SETTLE_MS);
}

static void rejoiners_are_late(void *ctx)
{
    tree_report_late_joiners(((struct launch *)ctx)->tree);
}

/* Spares that joined wait outside the tree, so one must be let in to take a suspect's ranks. And
 * whoever takes a lost host's number is not to blame for it. */
static void review_joiners(struct launch *l)
{
    for (uint32_t host = 0; host < l->tree->names.count; host++)
        if (l->tree->states[host] != HOST_UP)
            membership_clear_blame(&l->members, host);
    tree_restore(l->tree);
    if (membership_has_suspect(&l->members))
        tree_add_joiner(l->tree);
}

static void begin_waiting(struct launch *l)
{
    static const struct tree_ops ops = {deliver, backlog, unreached};
    struct job *job = l->job;

    stop_waiting(l);
    l->waiting = true;
    if (!l->tree) {
        job_enter(job, l->access.join_server ? JOB_JOIN : JOB_LAUNCH);
        l->tree = tree_new(l->loop, l->plan, l->access, &ops, l);
        return;
    }
    membership_blame(&l->members, job->blamed_host);
    if (l->tree->joiners)
        review_joiners(l);
    else
        tree_restore(l->tree);
    job_enter(job, l->access.join_server && l->tree->up < l->members.least ? JOB_JOIN : JOB_LAUNCH);
    if (l->access.join_server && l->plan->tree.launch_ms)
        timer_start(&l->deadline, l->loop, l->plan->tree.launch_ms, rejoiners_are_late, l);
}

static void provide_hosts(struct launch *l)
{
    struct job *job = l->job;
    bool first = !job->context.info;

    /* Those that never come back were lost with the last attempt, and must not fail the next. */
    if (l->tree && !l->waiting && l->tree->detached)
        return;
    if (!l->tree || (!l->waiting && !l->examining))
        begin_waiting(l);
    tree_advance(l->tree);
    if (l->tree->stage == TREE_JOINING || l->tree->stage >= TREE_ENDING ||
        job->attempt.evidence.must_end)
        return;
    if (first && l->access.join_server) {
        job_enter(job, JOB_LAUNCH);
        job_count_restarts(job, join_server_attempts(l->access.join_server));
    }
    if (l->access.join_server)
        tree_restore(l->tree);
    if (!l->examining && has_enough_hosts(l, first))
        start_job(l);
    if (l->examining)
        advance_doctor(l);
}

static void retry_lost_hosts(void *ctx)
{
    struct launch *l = ctx;

    if (l->job->stage == JOB_RUN)
        tree_restore(l->tree);
}

/* An elastic job that runs below its size starts again, larger, when more hosts are up. */
static void look_for_more_hosts(struct launch *l)
{
    struct tree *t = l->tree;
    struct job *job = l->job;
    struct error why;

    if (!job->options->restarts || job->options->survive || job->attempt.evidence.must_end ||
        job->attempt.evidence.warned)
        return;
    if (l->access.join_server)
        tree_restore(t);
    else if (t->failed && !timer_running(&l->retry))
        timer_start(&l->retry, l->loop, RETRY_MS, retry_lost_hosts, l);
    if (l->members.nactive == l->members.most || t->up <= l->members.nactive)
        l->settling = false;
    else if (t->up >= l->members.most || has_settled(l, SETTLE_MS)) {
        fail(&why, "more hosts have come, so the job grows from %zu to %zu", l->members.nactive,
             MIN(t->up, l->members.most));
        job_fail(job, CAUSE_GROWTH, &why);
    }
}

static void add_hosts_for_spawn(struct launch *l)
{
    struct tree *t = l->tree;
    struct job *job = l->job;
    struct buf hosts = {0};

    if (t->names.count < l->plan->hosts.count) {
        l->first_added = (uint32_t)t->names.count;
        l->adding = true;
        tree_grow(t);
    }
    if (!l->adding || t->starting || job->attempt.evidence.must_end)
        return;
    l->adding = false;
    tree_hosts_up(t, &hosts);
    job_add_hosts(job, buf_span(&hosts), t->info);
    buf_fini(&hosts);
}

static void end_tree_with_job(struct launch *l)
{
    struct job *job = l->job;

    if (l->tree->stage == TREE_OVER ||
        (l->tree->stage == TREE_ENDING && l->insisted == job->stopped))
        return;
    job->awaits_tree = true;
    l->insisted = job->stopped;
    tree_end(l->tree, job->stopped ? END_SURELY : END_PATIENTLY);
}

static void step(struct launch *l)
{
    struct job *job = l->job;

    if (is_waiting(l))
        provide_hosts(l);
    job_advance(job);
    if (job->stage >= JOB_END && l->waiting)
        stop_waiting(l);
    if (job->stage == JOB_RUN) {
        add_hosts_for_spawn(l);
        look_for_more_hosts(l);
    }
    if (job->is_final)
        end_tree_with_job(l);
    tree_advance(l->tree);
    if (l->tree->stage == TREE_OVER && job->awaits_tree) {
        job_hosts_gone(job);
        job_advance(job);
    }
}

bool launch_advance(struct launch *l)
{
    struct job *job = l->job;
    enum job_stage before;
    uint32_t attempts;

    do {
        before = job->stage;
        attempts = job->attempts;
        step(l);
    } while (job->stage != before || job->attempts != attempts || job_is_due_to_end(job));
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

/* In an elastic job, a SIGTERM to node 0 is an eviction: the others wait for its successor. */
void launch_say_goodbye(struct launch *l, const struct error *verdict)
{
    const struct job *job = l->job;
    bool again = job->options->elastic && job->attempt.restart < job->options->restarts &&
                 job->stop_cause == CAUSE_INTERRUPT &&
                 job->why_stopped.status == STATUS_SIGNAL + SIGTERM;

    tree_say_goodbye(l->tree, verdict, again);
}
