#include "launcher/slurm_nodes.h"

#include <unistd.h>

#include "base/worker.h"
#include "job/news.h"
#include "placement/slurm_job.h"

enum { ANSWER_MS = 2000 };

static void ask(void *ctx)
{
    struct strv env = strv_view(environ);

    slurm_job_failed_nodes(&env, &((struct slurm_nodes *)ctx)->failed);
}

static void take_answer(void *ctx)
{
    ((struct slurm_nodes *)ctx)->has_answer = true;
}

static void blame_failed_node(const struct hosts *failed, struct job *job)
{
    const struct hosts *all = job_ranks(job)->hosts;
    struct error why;

    for (uint32_t host = 0; host < all->count; host++) {
        if (hosts_find(failed, all->v[host].name) == NO_HOST)
            continue;
        fail(&why, "lost %s: Slurm has taken it out of the job as failed", all->v[host].name);
        hint(&why, "with --restarts and --spares, a job goes on without a node");
        job_trace_losses_to(job, host, &why);
        return;
    }
}

bool slurm_nodes_review(struct slurm_nodes *s, struct job *job)
{
    if (s->loop && job && !s->has_asked && job_has_lost_host(job)) {
        s->has_asked = true;
        worker_run(s->loop, ask, take_answer, s);
        timer_start(&s->patience, s->loop, ANSWER_MS, NULL, NULL);
    }
    if (s->has_answer && timer_running(&s->patience)) {
        timer_stop(&s->patience);
        blame_failed_node(&s->failed, job);
    }
    return timer_running(&s->patience);
}
