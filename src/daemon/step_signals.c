#include "daemon/step_signals.h"

#include <signal.h>

#include "daemon/ranks.h"

/* Slurm signals a step's processes one by one, and may be preempted between two of them. */
enum { DIRECT_COPY_MS = 500 };

static void pass_on_held(void *ctx)
{
    struct step_signals *s = ctx;

    for (int number = 1; number < 64 && !s->slurm_signals_all; number++)
        if (s->held >> number & 1)
            LIST_FOR_EACH (w, &s->host->worlds, struct host_world, link)
                ranks_signal(w, number);
    s->held = 0;
}

/* A wrapper script dies of Slurm's SIGTERM at once, and may have been reaped already. The program
 * that it leaves behind is owed the whole grace all the same. */
static void note_heard(struct local_host *host, int number)
{
    LIST_FOR_EACH (w, &host->worlds, struct host_world, link) {
        for (struct rank *r = w->ranks; r < w->ranks + w->count; r++) {
            if (!r->group)
                continue;
            r->heard_signals |= UINT64_C(1) << number;
            if (number == SIGTERM)
                r->provoked = r->terminated_by_slurm = true;
        }
    }
}

void step_signals_take(struct step_signals *s, struct local_host *host, int number, bool relayed)
{
    s->host = host;
    s->terminated |= number == SIGTERM;
    message_send(host->tree, &(struct message){MSG_STEP_SIGNAL, .signal = (uint8_t)number});
    if (!relayed) {
        s->slurm_signals_all = true;
        note_heard(host, number);
    } else if (number != SIGTERM) {
        s->held |= UINT64_C(1) << number;
        if (!timer_running(&s->hold))
            timer_start(&s->hold, host->loop, DIRECT_COPY_MS, pass_on_held, s);
    }
}
