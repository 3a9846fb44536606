/* PMI-1, which MPICH and its descendants speak: lines of KEY=VALUE words. */
#pragma once

#include "pmi/store.h"

enum step pmi1_step(struct pmi_client *c, struct error *err);
