/* The PMIx requests that ask about the job. */
#pragma once

#include "pmi/pmix/call.h"

bool pmix_query(struct call *call);
bool pmix_resolve_peers(struct call *call);
bool pmix_resolve_nodes(struct call *call);
