/* The file whose contents Kubernetes shows as the reason why a container ended. */
#pragma once

#include "cli/settings.h"

/* Writes as many of the last lines of DETAILS as fit, and then the verdict. The kubelet creates the
 * file, so a missing one is not written. A write that fails, or that takes over 5 s, is dropped
 * and does not fail the job. */
void termination_log_write(const struct options *o, struct span details,
                           const struct error *verdict);
