/* Turns torchrun's rendezvous options into a job on this host alone, or into muster's --join. */
#pragma once

#include "cli/settings.h"

bool torchrun_settle_nodes(struct options *o, struct error *err);

/* For a muster that was not called as torchrun. Fails if PET_NNODES shows that several hosts were
 * started to meet, as Kubeflow starts them, while this command would run a separate job on each. */
bool torchrun_check_not_awaited(const struct options *o, struct error *err);
