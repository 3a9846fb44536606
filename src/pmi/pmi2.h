/* Serves PMI-2. A message is six characters of length, then "cmd=NAME;KEY=VALUE;...;". A client
 * starts in PMI-1, and asks there to switch to PMI-2. */
#pragma once

#include "pmi/store.h"

enum step pmi2_step(struct pmi_client *c, struct error *err);
