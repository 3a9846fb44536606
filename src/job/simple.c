#include "job/simple.h"

#include "base/clock.h"
#include "blame/words.h"
#include "job/grant.h"
#include "job/mpir.h"
#include "job/news.h"
#include "job/orders.h"
#include "plan/place.h"

static bool asks_for_more(const struct options *o)
{
    return o->restarts || o->survive || o->timeout_ms || o->idle_ms || o->startup_ms ||
           o->warn_signal || shipping_is_wanted(o) || o->verbose || o->show_plan ||
           o->show_exit_codes || o->summary || o->report;
}

/* The plan borrows the grant's hosts. */
static struct plan plan_of(const struct job_setup *setup, const struct job_grant *grant)
{
    struct plan plan = grant_initial_plan(setup);

    plan.hosts = *grant->hosts;
    grant_apply_terms(&plan, grant->pool);
    return plan;
}

static void tell_host(const struct job_setup *setup, const struct job_grant *grant,
                      struct message m)
{
    m.hosts = grant->up;
    setup->ops->send(setup->ctx, &m);
}

struct simple_job *simple_job_start(const struct job_setup *setup, const struct job_grant *grant)
{
    struct plan plan = plan_of(setup, grant);
    const struct apps *apps = plan_apps(&plan);
    uint32_t id = setup->number << WORLD_BITS;
    struct error ignored; /* a struct job will meet the same failure, and report it */
    struct buf config = {0};
    struct world *world;

    if (plan.hosts.count != 1 || apps->count != 1 || apps->v[0].count != 1 || setup->input ||
        asks_for_more(plan.options) || mpir_is_attached() ||
        !(world = place_first_world(&plan, grant->info, &ignored)))
        return NULL;

    struct simple_job *s = NEW(struct simple_job);
    s->world = world;
    s->started_ms = clock_wall_ms();
    world->id = id + 1;
    naming_init(&s->naming);
    naming_apply(&s->naming, world);
    output_add_world(setup->output, &plan, world);
    orders_encode_config(&plan, &config);
    tell_host(setup, grant, (struct message){MSG_JOB, id, .payload = buf_span(&config)});
    tell_host(setup, grant, message_of_world(world));
    buf_fini(&config);
    return s;
}

static void show_output(struct simple_job *s, const struct job_setup *setup,
                        const struct job_grant *grant, const struct message *m)
{
    struct plan plan = plan_of(setup, grant);

    if (output_take(setup->output, &plan, s->world, m))
        tail_add(&s->shown, m->output.bytes, LAST_WORDS_MAX);
}

bool simple_job_take(struct simple_job *s, const struct job_setup *setup,
                     const struct job_grant *grant, const struct message *m)
{
    uint32_t world = s->world->id, id = job_of(world);

    if (simple_job_is_over(s))
        return true;
    if ((m->type == MSG_STDOUT || m->type == MSG_STDERR) && m->world == world && !m->output.rank)
        show_output(s, setup, grant, m);
    else if (m->type == MSG_EXIT && m->world == world && !m->exit.rank && !m->exit.wait_status &&
             !m->exit.flags && !s->has_succeeded)
        s->has_succeeded = true;
    else if ((m->type == MSG_STDOUT_END || m->type == MSG_STDERR_END) && m->world == id &&
             s->has_succeeded)
        s->answers++;
    else
        return false;
    return true;
}

bool simple_job_is_over(const struct simple_job *s)
{
    return s->answers == END_ANSWERS;
}

void simple_job_advance(struct simple_job *s, const struct job_setup *setup,
                        const struct job_grant *grant)
{
    uint32_t id = job_of(s->world->id);

    if (simple_job_is_over(s)) {
        output_end_world(setup->output, s->world->id);
        tell_host(setup, grant, (struct message){MSG_FORGET, id});
    } else if (s->has_succeeded && !s->has_sent_end) {
        /* A host ends the job unasked only if the rank has not used PMI. */
        s->has_sent_end = true;
        tell_host(setup, grant, (struct message){MSG_END, id});
    }
}

struct job *simple_job_promote(struct simple_job *s, const struct job_setup *setup,
                               const struct job_grant *grant)
{
    struct job *job = job_new(setup);

    job_adopt_take(job, grant, &s->naming, world_share(s->world));
    job->report.started_ms = s->started_ms;
    buf_add(&job->attempt.evidence.shown, buf_span(&s->shown));
    if (s->has_succeeded)
        job_take(job, &(struct message){MSG_EXIT, s->world->id});
    if (s->answers)
        job_take(job, &(struct message){MSG_STDOUT_END, job_id(job)});
    simple_job_free(s);
    return job;
}

void simple_job_free(struct simple_job *s)
{
    if (!s)
        return;
    world_free(s->world);
    buf_fini(&s->shown);
    free(s);
}
