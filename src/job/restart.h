/* Whether a failed attempt is followed by another, and how soon. */
#pragma once

#include "blame/blame.h"
#include "cli/settings.h"

/* Whether this signal, which goes to the ranks, says that the job's time is nearly up, so that
 * nothing new may start. It is that of --warn-signal or, without the option, any that is passed on.
 */
bool signal_is_warning(const struct options *o, int number);
/* The signal that ends the ranks when muster is told to end by this one. */
int signal_for_ending(const struct options *o, int number);

/* RESTART is the number of the attempt that has this BLAME. */
bool restart_is_due(const struct options *o, const struct blame *blame, uint32_t restart);
/* QUICK_FAILURES counts the attempts in a row, this one included, that did not run for long. */
uint64_t restart_pause_ms(const struct tree_config *tree, const struct options *o,
                          const struct blame *blame, uint32_t quick_failures);

enum { QUICK_FAILURE_MS = 10000 };
