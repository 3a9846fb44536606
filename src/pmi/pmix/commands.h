/* Dispatches the requests of a PMIx client that has completed its handshake. */
#pragma once

#include "pmi/store.h"

bool pmix_serve(struct pmi_client *c, struct span tag, struct span request, struct error *err);
