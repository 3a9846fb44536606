#include "job/mpir.h"

/* The names and layout are the debuggers'. The Makefile keeps them in the stripped file. */
#define FOR_DEBUGGERS __attribute__((used, visibility("default")))

enum { MPIR_DEBUG_SPAWNED = 1 };

typedef struct {
    const char *host_name, *executable_name;
    int pid;
} MPIR_PROCDESC;

FOR_DEBUGGERS MPIR_PROCDESC *volatile MPIR_proctable;
FOR_DEBUGGERS volatile int MPIR_proctable_size;
FOR_DEBUGGERS volatile int MPIR_being_debugged;
FOR_DEBUGGERS volatile int MPIR_debug_state;
FOR_DEBUGGERS int MPIR_i_am_starter;
FOR_DEBUGGERS int MPIR_partial_attach_ok;

void MPIR_Breakpoint(void);

FOR_DEBUGGERS __attribute__((noinline)) void MPIR_Breakpoint(void)
{
    __asm__ volatile("" ::: "memory");
}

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
