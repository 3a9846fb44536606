/* The file whose contents Kubernetes shows as the reason why a container ended. */
#pragma once

#include "cli/settings.h"

/* DETAILS go before the verdict, as far as there is room. The kubelet makes the file, so nothing is
 * written unless it is there; and a failure to write is no failure of the job. */
void termination_log_write(const struct options *o, struct span details,
                           const struct error *verdict);
