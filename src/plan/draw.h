/* Draws, for --dry-run, the sockets, cores and GPUs of each distinct host, with the ranks on them.
 * No host is contacted, so every host is assumed to be like the launcher's, or like the saved host
 * that --topology names. */
#pragma once

#include "plan/plan.h"

/* Appends the drawing to OUT, as text or as the JSON member "layouts". If no rank is bound, the
 * text is empty. */
void draw_hosts(const struct plan *plan, const struct world *w, bool json, struct buf *out);
