#include "rank/threads.h"

uint32_t threads_capacity(const char *root, const struct cpus *cpus, const struct binding *b)
{
    struct topology t;

    if (b->hwthreads)
        return cpus_count(cpus);
    topology_read_cores(&t, root, cpus);

    uint32_t cores = t.places[LEVEL_CORE];
    topology_fini(&t);
    return cores;
}

bool threads_of_bound_ranks(const char *root, const struct host_affinity *s,
                            const char *const *pins, uint32_t *share)
{
    struct cpus used = {0};
    struct affinity own;
    struct error ignored; /* the same error is reported when the rank starts */
    uint64_t sum = 0;

    for (uint32_t i = 0; i < s->ranks; i++) {
        if (!affinity_assign(s, i, pins ? pins[i] : NULL, &own, NULL, &ignored) || !own.bound)
            return false;
        sum += cpus_count(&own.cpus);
        CPU_OR_S(sizeof used, used.words, used.words, own.cpus.words);
    }
    *share = 0;
    if (s->ranks && sum > cpus_count(&used)) {
        uint32_t cores = threads_capacity(root, &used, s->binding);

        *share = MAX(cores / s->ranks, 1);
    }
    return true;
}
