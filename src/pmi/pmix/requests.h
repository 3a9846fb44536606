/* The PMIx requests that the launcher answers: published names, and spawn. */
#pragma once

#include "pmi/pmix/call.h"

bool pmix_publish(struct call *call);
bool pmix_lookup(struct call *call);
bool pmix_unpublish(struct call *call);
bool pmix_spawn(struct call *call);
