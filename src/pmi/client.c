/* A connection's bytes, whichever protocol it speaks. */
#include "pmi/pending.h"
#include "pmi/pmi1.h"
#include "pmi/pmix/connection.h"

enum { OUTPUT_PAUSE = 256 * 1024 }; /* a client that does not read cannot make us grow */

struct pmi_client *pmi_client_for_caller(struct pmi *pmi, void *handle)
{
    struct pmi_client *c = NEW(struct pmi_client);

    *c = (struct pmi_client){.pmi = pmi, .handle = handle, .step = pmix_step, .protocol = "PMIx"};
    return c;
}

struct pmi_client *pmi_client_for_rank(struct pmi *pmi, uint32_t world, uint32_t rank, void *handle)
{
    struct pmi_client *c = NEW(struct pmi_client);

    *c = (struct pmi_client){.pmi = pmi, .handle = handle, .step = pmi1_step, .protocol = "PMI-1"};
    c->rank = store_local_rank(pmi->worlds[world], rank);
    return c;
}

void pmi_client_free(struct pmi_client *c)
{
    if (!c)
        return;
    waits_cancel(c);
    buf_fini(&c->in);
    buf_fini(&c->out);
    buf_fini(&c->spawn);
    free(c);
}

static bool blame(const struct pmi_client *c, struct error *err)
{
    if (!c->rank)
        return fail_at(err, "refused a caller on the PMIx port of %s: ", c->pmi->host_name);
    return fail_at(
        err, "%s on %s sent a bad %s request: ", rank_name(c->rank->world->plan->id, c->rank->rank),
        c->pmi->host_name, c->protocol);
}

bool pmi_client_feed(struct pmi_client *c, struct span bytes, struct error *err)
{
    enum step step = STEP_DONE;

    buf_add(&c->in, bytes);
    while (step == STEP_DONE && c->in.len && c->out.len < OUTPUT_PAUSE)
        step = c->step(c, err);
    c->midway = step == STEP_MORE || c->spawn.len;
    return step != STEP_FAILED || blame(c, err);
}

struct buf *pmi_client_output(struct pmi_client *c)
{
    return &c->out;
}

bool pmi_client_is_known(const struct pmi_client *c)
{
    return c->rank;
}

bool pmi_client_is_midway(const struct pmi_client *c, struct error *err)
{
    if (c->midway) {
        fail(err, "it stopped after %zu bytes of a message", c->in.len + c->spawn.len);
        blame(c, err);
    }
    return c->midway;
}
