/* An attempt's outcome in words, with what its failed ranks said and left. */
#pragma once

#include "job/outcome.h"

bool verdict_blames(const struct outcome *o, uint32_t world_index, uint32_t rank);
/* NULL if nothing is known of one. */
const struct failure *verdict_culprit(const struct outcome *o);
/* As outcome_verdict, and with the pid, the core file, the OOM killer's part, a rank that may have
 * failed first, and those that the grace was too short for. */
struct error verdict_of(const struct outcome *o);
/* Adds the lines that go before it: last words that the user would otherwise have to find. */
void verdict_add_last_words(const struct outcome *o, struct buf *out);
void verdict_add_culprits_words(const struct outcome *o, struct buf *out); /* wherever they are */
