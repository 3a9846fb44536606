/* For --dry-run: each distinct host's sockets, cores and GPUs, with the ranks on them. No host is
 * asked, so each is taken to be like this one, or like the one that --topology names. */
#pragma once

#include "plan/plan.h"

/* Adds text, or the JSON member "layouts". Text is left out if nothing is bound. */
void draw_hosts(const struct plan *plan, const struct world *w, bool json, struct buf *out);
