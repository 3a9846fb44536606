/* Whether a failed attempt is followed by another, and how soon. */
#pragma once

#include "blame/blame.h"
#include "cli/settings.h"

/* Whether this signal, on its way to the ranks, warns that the job's time is nearly up, so that
 * nothing new may start. With --warn-signal only that signal does. Without the option, any
 * forwarded signal does. */
bool signal_is_warning(const struct options *o, int number);
/* The signal to end the ranks with, when muster itself was told to end by signal NUMBER. */
int signal_for_ending(const struct options *o, int number);

/* BLAME is that of the attempt that has just ended, and RESTART is that attempt's number, from 0.
 */
bool restart_is_due(const struct options *o, const struct blame *blame, uint32_t restart);
/* QUICK_FAILURES counts the attempts in a row, this one included, that did not run for long. */
uint64_t restart_pause_ms(const struct tree_config *tree, const struct blame *blame,
                          uint32_t quick_failures);

enum { QUICK_FAILURE_MS = 10000 };
