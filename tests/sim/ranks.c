/* Made-up ranks that speak real PMI-1, one request at a time. */
#include <signal.h>
#include <string.h>

#include "sim/sim.h"

struct rank {
    struct list_link link;
    struct process *process;
    const struct world *world;
    uint32_t rank, step;
    struct pmi_client *client; /* NULL before it starts and once it has exited */
    bool exited, provoked;
};

static void advance(struct process *p, void *arg);

static void on_output(void *handle)
{
    struct rank *r = handle;
    struct sim *sim = r->process->sim;
    uint64_t answered = sim_spend(r->process, 2 * sim->s->costs.message); /* request and reply */

    sim_at(r->process, answered + sim_jitter(sim), advance, r);
}

static void on_fence(void *ctx, struct span name, struct span data)
{
    node_enter_fence(((struct process *)ctx)->node, name, data);
}

static void on_request(void *ctx, struct span request)
{
    node_send(((struct process *)ctx)->node, MSG_REQUEST, request, NO_BYTES);
}

static void on_abort(void *ctx, uint32_t world, uint32_t rank, uint32_t code, struct span text)
{
    struct buf body = {0};

    buf_u32(&body, world);
    buf_u32(&body, rank);
    buf_u32(&body, code);
    process_send(ctx, MSG_ABORT, &body);
}

static void leave(struct rank *r, uint32_t wait_status)
{
    struct process *p = r->process;
    enum pmi_phase phase = pmi_rank_phase(p->pmi, r->world->id, r->rank);
    struct rank_exit e = {r->world->id, r->rank, wait_status, r->provoked ? EXIT_PROVOKED : 0};
    struct buf body = {0};

    e.flags |= (phase ? EXIT_JOINED : 0) | (phase == PHASE_FINALIZED ? EXIT_FINALIZED : 0);
    rank_exit_encode(&e, &body);
    process_send(p, MSG_EXIT, &body);
    pmi_client_free(r->client);
    r->client = NULL;
    r->exited = true;
    p->running--;
}

static void ask(struct rank *r, char *request)
{
    struct error err;

    if (!pmi_client_feed(r->client, span_of(request), &err))
        r->process->sim->result.wrong = "a good request was refused";
    if (pmi_client_output(r->client)->len)
        on_output(r);
    free(request);
}

static bool misbehave(struct rank *r, uint32_t step, uint32_t last)
{
    const struct scenario *s = r->process->sim->s;

    if (r->world->id || r->rank != s->victim || s->fault == FAULT_NONE ||
        s->fault > FAULT_NO_INIT ||
        step != (s->fault == FAULT_NO_INIT ? 0 : 1 + s->fault_at % last))
        return false;
    r->process->sim->result.struck = true;
    if (s->fault == FAULT_ABORT)
        ask(r, xstrdup("cmd=abort exitcode=7\n"));
    else
        leave(r, s->fault == FAULT_EXIT ? 3 << 8 : s->fault == FAULT_CRASH ? SIGSEGV : 0);
    return true;
}

/* init; for each fence a put, the barrier and a get; perhaps a spawn; finalize. */
static void advance(struct process *p, void *arg)
{
    struct rank *r = arg;
    const struct scenario *s = p->sim->s;
    uint32_t step = r->step++, last = 3 * s->fences + 2, next = (r->rank + 1) % r->world->size;

    if (p->dead || p->frozen || r->exited)
        return;

    struct buf *reply = pmi_client_output(r->client);
    const char *value = strstr(buf_string(reply), "value=");
    if (strstr(reply->ptr, "rc=-1") || (value && strtoul(value + 6, NULL, 10) != next))
        p->sim->result.wrong = "a get gave the wrong value";
    if (step == 3 && r->world->id == 0)
        p->sim->result.fenced_us = p->sim->now;
    buf_clear(reply);

    if (misbehave(r, step, last))
        return;
    if (step > last || s->fences == 0)
        leave(r, 0);
    else if (step == 0 || step == last)
        ask(r, xstrdup(step ? "cmd=finalize\n" : "cmd=init pmi_version=1\n"));
    else if (step == last - 1 && s->spawn && r->world->id == 0 && r->rank == 0)
        ask(r, xformat("mcmd=spawn\nexecname=x\nnprocs=%u\nendcmd\n", s->spawn));
    else if (step % 3 == 2)
        ask(r, xstrdup("cmd=barrier_in\n"));
    else if (step == last - 1 || !s->put_bytes)
        advance(p, r);
    else if (step % 3 == 1)
        ask(r, xformat("cmd=put key=%u.%u value=%0*u\n", r->rank, step / 3, s->put_bytes, r->rank));
    else
        ask(r, xformat("cmd=get key=%u.%u\n", next, step / 3 - 1));
}

static void start(struct process *p, void *arg)
{
    struct rank *r = arg;

    if (p->dead || r->exited)
        return;
    if (r->world->id == 0)
        p->sim->result.started_us = p->sim->now;
    r->client = pmi_client_for_rank(p->pmi, r->world->id, r->rank, r);
    advance(p, r);
}

void ranks_begin(struct process *p, const struct world *world)
{
    static const struct pmi_ops ops = {on_output, on_fence, .request = on_request,
                                       .abort = on_abort};
    struct local_ranks here;

    if (!p->pmi)
        p->pmi = pmi_new("job", p->host, p->names.v[0], &ops, p);
    pmi_add_world(p->pmi, world);
    world_local_ranks(world, p->host, &here);
    for (size_t i = 0; !p->ending && i < here.count; i++) {
        struct rank *r = sim_alloc(sizeof *r);

        *r = (struct rank){.process = p, .world = world, .rank = here.v[i].rank};
        list_append(&p->ranks, &r->link);
        p->running++;
        sim_at(p, sim_spend(p, p->sim->s->costs.fork) + sim_jitter(p->sim), start, r);
    }
    free(here.v);
}

static void die(struct process *p, void *arg)
{
    struct rank *r = arg;

    if (!p->dead && !p->frozen && !r->exited)
        leave(r, SIGTERM);
}

void ranks_kill(struct process *p)
{
    for (struct list_link *at = p->ranks.first; at; at = at->next) {
        struct rank *r = LIST_ITEM(at, struct rank, link);

        r->provoked = true;
        if (!r->exited)
            sim_at(p, p->sim->now + sim_jitter(p->sim), die, r);
    }
}

void ranks_free(struct process *p)
{
    for (struct list_link *at = p->ranks.first, *next; at; at = next) {
        next = at->next;
        pmi_client_free(LIST_ITEM(at, struct rank, link)->client);
        free(LIST_ITEM(at, struct rank, link));
    }
    pmi_free(p->pmi);
}
