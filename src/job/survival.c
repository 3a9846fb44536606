#include "job/survival.h"

#include <inttypes.h>
#include <sys/wait.h>

#include "base/text.h"

void survival_fini(struct survival *s)
{
    free(s->deaths);
}

static void send_death(const struct job_context *job, const struct announced_death *d)
{
    send_to_job(job, (struct message){.type = MSG_DEATH, .world = d->world, .death = d->ranks});
}

void survival_announce(struct survival *s, const struct job_context *job, uint32_t world,
                       uint32_t rank, uint32_t count)
{
    for (const struct announced_death *d = s->deaths; d && d < s->deaths + s->ndeaths; d++)
        if (d->world == world && rank - d->ranks.rank < d->ranks.count)
            return;

    struct announced_death *d = PUSH(s->deaths, s->ndeaths);
    *d = (struct announced_death){.world = world, .ranks = {++s->serial, rank, count}};
    send_death(job, d);
}

bool survival_take_exit(struct survival *s, const struct job_context *job,
                        const struct rank_table *ranks, const struct world_record *w,
                        const struct rank_exit *e)
{
    bool deserted = (e->flags & EXIT_JOINED) && !(e->flags & EXIT_FINALIZED);
    bool died = WIFSIGNALED((int)e->wait_status) || deserted;
    uint64_t live = ranks->live;

    s->succeeded += !died && e->wait_status == 0;
    if (died || e->wait_status)
        survival_announce(s, job, w->plan->id, e->rank, 1);
    if (!died)
        return false;
    if (live && !(e->flags & EXIT_PROVOKED))
        notice("%s %s%s; %" PRIu64 " rank%s on", rank_table_name(ranks, w, e->rank),
               describe_wait_status((int)e->wait_status),
               e->wait_status ? "" : " without calling MPI_Finalize", live,
               live == 1 ? " goes" : "s go");
    return true;
}

void survival_resend(const struct survival *s, const struct job_context *job)
{
    for (size_t i = 0; i < s->ndeaths; i++)
        send_death(job, &s->deaths[i]);
}

bool survival_has_deaths(const struct survival *s, uint32_t world)
{
    for (size_t i = 0; i < s->ndeaths; i++)
        if (s->deaths[i].world == world)
            return true;
    return false;
}

void survival_forget_world(struct survival *s, uint32_t world)
{
    size_t kept = 0;

    for (size_t i = 0; i < s->ndeaths; i++)
        if (s->deaths[i].world != world)
            s->deaths[kept++] = s->deaths[i];
    s->ndeaths = kept;
}
