/* PMI-2: six characters of length, then "cmd=NAME;KEY=VALUE;...;". A client gets here by asking for
 * it in PMI-1. */
#pragma once

#include "pmi/store.h"

enum step pmi2_step(struct pmi_client *c, struct error *err);
