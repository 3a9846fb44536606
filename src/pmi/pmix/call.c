#include "pmi/pmix/call.h"

const struct pmi_world *call_world(struct call *call, struct span name)
{
    const struct pmi_world *w = store_world_named(call->client->pmi, name);

    if (!w && name.len && !call->has_caught_up && !call->r.failed)
        call->r.failed = call->must_catch_up = true;
    return w;
}

bool call_reply(struct call *call, enum pmix_status status)
{
    pmix_reply(call->client, call->tag, status, NO_BYTES);
    return true;
}

bool call_succeed(struct call *call)
{
    return call_reply(call, PMIX_SUCCESS);
}

uint32_t call_timeout(struct span infos)
{
    struct span value;
    uint64_t seconds = v21_find(infos, "pmix.timeout", &value) ? v21_value_number(value) : 0;

    return seconds > INT32_MAX ? 0 : (uint32_t)seconds; /* a negative timeout means none */
}

void call_timed_out(struct pmi_client *c, struct span note, struct span result)
{
    pmix_reply(c, span_take(&note, TAG_SIZE), PMIX_TIMEOUT, NO_BYTES);
}
