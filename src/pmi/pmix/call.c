#include "pmi/pmix/call.h"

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
