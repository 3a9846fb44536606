/* torchrun's rendezvous, as a job on this host alone or as --join. */
#pragma once

#include "cli/settings.h"

bool torchrun_settle_nodes(struct options *o, struct error *err);

/* For a muster that was not called as torchrun. False if it is one of several that were started to
 * meet, as Kubeflow starts them, and would run a job of its own instead. */
bool torchrun_check_not_awaited(const struct options *o, struct error *err);
