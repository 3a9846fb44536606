#include "launcher/launch.h"

#include "hosts/membership.h"
#include "job/news.h"

struct launch {
    struct sole_job sole;
    struct membership members;
    uint32_t first_added; /* the first of the hosts that the latest spawn has added */
    struct error last_sickness;
};

static bool awaits_hosts(const struct sole_job *s)
{
    return ((const struct launch *)s)->members.phase == MEMBERSHIP_WAITING;
}

static bool take(struct sole_job *s, const struct message *m)
{
    return m->type != MSG_FINDINGS && m->type != MSG_PROBED && job_take(s->job, m);
}

static bool unreached(struct sole_job *s, uint32_t host, const struct error *why)
{
    const struct launch *l = (struct launch *)s;

    if (job_wanted_hosts(s->job) && host >= l->first_added)
        job_fail(s->job, CAUSE_START, why);
    else if (job_stage(s->job) < JOB_SHIP)
        sole_job_note_failed_host(s, CAUSE_HOST_UNREACHED, why);
    else
        trace("%s", why->cause);
    return membership_may_lack_hosts(&l->members);
}

static bool has_run_ranks(const void *job, uint32_t host)
{
    return job_has_used_host(job, host);
}

/* A spare that has run spawned ranks is no longer listed as one. */
static void list_spares(const struct sole_job *s, struct strv *names)
{
    membership_list_spares(&((const struct launch *)s)->members, has_run_ranks, s->job, names);
}

static void note_sick_host(void *ctx, uint32_t host, const struct error *why, struct span words)
{
    struct launch *l = ctx;

    l->last_sickness = *why;
    job_note_sick_host(l->sole.job, l->sole.fleet->roster.names.v[host], why, words);
}

static void fail_for_sickness(struct launch *l)
{
    struct error why;

    fail(&why, "too few healthy hosts are left: %s", l->last_sickness.cause);
    hint(&why, "--spares or --nodes MIN:MAX lets a job go on without a sick host");
    job_fail(l->sole.job, CAUSE_START, &why);
}

static void grant_hosts(struct launch *l, struct span up)
{
    const struct fleet *f = l->sole.fleet;
    const struct membership *m = &l->members;

    job_grant(l->sole.job, &(struct job_grant){.hosts = &f->plan->hosts,
                                               .info = f->roster.info,
                                               .up = up,
                                               .active = m->has_lineup ? m->lineup.active : NULL,
                                               .nactive = m->has_lineup ? m->lineup.nactive : 0});
}

static void provide_hosts(struct launch *l)
{
    struct fleet *f = l->sole.fleet;
    struct job *job = l->sole.job;
    struct buf up = {0};

    if (!awaits_hosts(&l->sole)) {
        /* Detached hosts that never come back were lost with the last attempt. Their loss must not
         * fail the next attempt, so that one waits. */
        if (f->roster.detached)
            return;
        membership_await(&l->members, job_blamed_host(job));
        job_await_hosts(job, fleet_hosts_volunteer(f) && f->roster.up < f->least ? JOB_JOIN
                                                                                 : JOB_LAUNCH);
    }
    if (!sole_job_can_start(&l->sole))
        return;
    if (!membership_is_ready(&l->members)) {
        if (membership_is_too_sick(&l->members))
            fail_for_sickness(l);
        return;
    }
    membership_choose(&l->members, &up);
    grant_hosts(l, buf_span(&up));
    buf_fini(&up);
}

static void add_hosts_for_spawn(struct launch *l)
{
    const struct hosts *wanted = job_wanted_hosts(l->sole.job);
    struct fleet *f = l->sole.fleet;
    struct buf up = {0};

    if (wanted && roster_size(&f->roster) < wanted->count) {
        l->first_added = roster_size(&f->roster);
        fleet_add_hosts(f, wanted);
    }
    if (!wanted || f->roster.starting || job_must_end(l->sole.job))
        return;
    roster_hosts_up(&f->roster, &up);
    grant_hosts(l, buf_span(&up));
    buf_fini(&up);
}

static void step(struct sole_job *s)
{
    struct launch *l = (struct launch *)s;
    struct error why;

    if (job_stage(s->job) < JOB_SHIP)
        provide_hosts(l);
    job_advance(s->job);
    if (job_stage(s->job) >= JOB_END)
        membership_rest(&l->members);
    if (job_stage(s->job) != JOB_RUN)
        return;
    add_hosts_for_spawn(l);
    if (job_may_restart_to_grow(s->job) && membership_should_grow(&l->members, &why))
        job_fail(s->job, CAUSE_GROWTH, &why);
}

struct sole_job *launch_new(const struct sole_job_setup *setup)
{
    static const struct sole_job_ops ops = {.step = step,
                                            .awaits_hosts = awaits_hosts,
                                            .unreached = unreached,
                                            .take = take,
                                            .checks = {.sick = note_sick_host},
                                            .list_spares = list_spares};
    struct launch *l = NEW(struct launch);

    sole_job_init(&l->sole, setup, &ops);
    membership_init(&l->members, l->sole.fleet, l->sole.checks);
    return &l->sole;
}

void launch_free(struct sole_job *s)
{
    membership_fini(&((struct launch *)s)->members);
    sole_job_fini(s);
    free(s);
}
