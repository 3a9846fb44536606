#include "launcher/examination.h"

#include "base/text.h"
#include "doctor/coordinator.h"
#include "job/news.h"

struct examination {
    struct sole_job sole;
    struct doctor *doctor;
    bool has_begun;
};

static bool awaits_hosts(const struct sole_job *s)
{
    return !((const struct examination *)s)->has_begun;
}

static bool take(struct sole_job *s, const struct message *m)
{
    if (m->type == MSG_FINDINGS || m->type == MSG_PROBED)
        return doctor_take(((struct examination *)s)->doctor, m);
    return job_take(s->job, m);
}

/* A host that cannot be reached is a finding, and the other hosts are still examined. */
static bool unreached(struct sole_job *s, uint32_t host, const struct error *why)
{
    doctor_note_unreached(((struct examination *)s)->doctor, host, why);
    return true;
}

static void note_sick_host(void *ctx, uint32_t host, const struct error *why, struct span words)
{
    doctor_note_check(((struct examination *)ctx)->doctor, host, why, words);
}

static void send_to_fleet(void *ctx, const struct message *m)
{
    fleet_send(ctx, m);
}

static void begin_if_all_have_answered(struct examination *e)
{
    struct fleet *f = e->sole.fleet;
    struct buf up = {0};

    if (fleet_hosts_volunteer(f))
        fleet_restore(f);
    if (f->roster.starting || f->roster.detached || checks_advance(e->sole.checks))
        return;
    for (uint32_t host = 0; e->sole.checks && host < roster_size(&f->roster); host++)
        if (checks_health(e->sole.checks, host) == HEALTH_GOOD)
            doctor_note_check(e->doctor, host, NULL, NO_BYTES);
    e->has_begun = true;
    roster_hosts_up(&f->roster, &up);
    job_grant(e->sole.job, &(struct job_grant){.hosts = &f->plan->hosts,
                                               .info = f->roster.info,
                                               .up = buf_span(&up),
                                               .starts_no_ranks = true});
    doctor_begin(e->doctor, (struct sender){.send = send_to_fleet, .ctx = f}, job_id(e->sole.job),
                 buf_span(&up), f->roster.info);
    buf_fini(&up);
}

static void finish_if_done(struct examination *e)
{
    struct buf text = {0};
    struct error why;
    size_t problems;

    if (!doctor_advance(e->doctor, &text, &problems))
        return;
    output_print(e->sole.output, buf_span(&text));
    buf_fini(&text);
    fail(&why, "found %zu problem%s", problems, plural(problems));
    if (problems)
        job_fail(e->sole.job, CAUSE_START, &why);
    job_finish(e->sole.job);
}

static void step(struct sole_job *s)
{
    struct examination *e = (struct examination *)s;

    if (job_stage(s->job) < JOB_SHIP && sole_job_can_start(s)) {
        if (!e->has_begun)
            begin_if_all_have_answered(e);
        if (e->has_begun)
            finish_if_done(e);
    }
    job_advance(s->job);
}

struct sole_job *examination_new(const struct sole_job_setup *setup)
{
    static const struct sole_job_ops ops = {.step = step,
                                            .awaits_hosts = awaits_hosts,
                                            .unreached = unreached,
                                            .take = take,
                                            .checks = {.sick = note_sick_host},
                                            .other_wait = "the hosts to be examined"};
    struct examination *e = NEW(struct examination);

    sole_job_init(&e->sole, setup, &ops);
    e->doctor = doctor_new(setup->loop, setup->plan);
    return &e->sole;
}
