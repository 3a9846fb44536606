/* PMIx, which Open MPI speaks, as OpenPMIx puts it on the wire: the framing and the handshake. */
#pragma once

#include "pmi/store.h"

enum step pmix_step(struct pmi_client *c, struct error *err);
