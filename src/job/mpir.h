/* The MPIR interface, by which a parallel debugger learns where the ranks are. */
#pragma once

#include "placement/rank_table.h"

/* Whether a debugger has asked for the ranks to be held at their start. */
bool mpir_is_attached(void);
/* Fills in the table for the first world, and stops at the debugger's breakpoint. */
void mpir_publish(const struct rank_table *ranks, const struct world_record *first);
void mpir_withdraw(void); /* call it before the world is freed */
