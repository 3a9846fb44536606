#include "job/mpir.h"

#include "job/mpir_symbols.h"

bool mpir_is_attached(void)
{
    return MPIR_being_debugged;
}

void mpir_publish(const struct rank_table *ranks, const struct world_record *first)
{
    MPIR_PROCDESC *table = xcalloc(first->plan->size, sizeof *table);
    uint32_t rank = 0;

    for (const struct app *app = first->plan->apps.v; rank < first->plan->size; app++)
        for (uint32_t end = rank + app->count; rank < end; rank++)
            table[rank] = (MPIR_PROCDESC){rank_table_host(ranks, first, rank), app->argv.v[0],
                                          (int)first->ranks[rank].pid};
    mpir_withdraw();
    MPIR_proctable = table;
    MPIR_proctable_size = (int)first->plan->size;
    MPIR_debug_state = MPIR_DEBUG_SPAWNED;
    MPIR_Breakpoint();
}

void mpir_withdraw(void)
{
    MPIR_proctable_size = 0;
    free(MPIR_proctable);
    MPIR_proctable = NULL;
}
