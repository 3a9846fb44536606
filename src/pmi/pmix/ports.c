#include "pmi/pmix/ports.h"

/* Bob Jenkins's one-at-a-time hash. */
static uint32_t hash_of(struct span text)
{
    uint32_t hash = 0;

    for (size_t i = 0; i < text.len; i++) {
        hash += (uint8_t)text.ptr[i];
        hash += hash << 10;
        hash ^= hash >> 6;
    }
    hash += hash << 3;
    hash ^= hash >> 11;
    return hash + (hash << 15);
}

/* Whether NUMBER could be Open MPI's job number for W. The upper 16 bits of that number come from a
 * hash of the world's name. Open MPI 4 takes the hash's upper half. Open MPI 5 hashes the name up
 * to its '@', and folds the two halves together. */
static bool has_job_number(const struct pmi_world *w, uint32_t number)
{
    struct span name = span_of(w->name);
    uint32_t whole = hash_of(name), prefix = hash_of(span_cut(&name, '@'));

    return number >> 16 == whole >> 16 || number >> 16 == ((prefix >> 16 ^ prefix) & 0xffff);
}

/* The key is JOB.RANK:RANDOM:accept. */
bool port_is_foreign(const struct pmi_world *own, const struct pmi *pmi, struct span key)
{
    uint32_t job, ignored;

    if (!span_u32(span_cut(&key, '.'), UINT32_MAX, &job) ||
        !span_u32(span_cut(&key, ':'), UINT32_MAX, &ignored) ||
        !span_u32(span_cut(&key, ':'), UINT32_MAX, &ignored) || !span_is(key, "accept"))
        return false;
    LIST_FOR_EACH (w, &pmi->worlds, struct pmi_world, link)
        if (store_same_attempt(w, own) && has_job_number(w, job))
            return false;
    return true;
}
