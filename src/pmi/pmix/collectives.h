/* The PMIx requests that all of a set of ranks must make. Each is a fence. */
#pragma once

#include "pmi/pmix/call.h"

bool pmix_fence(struct call *call);
bool pmix_connect(struct call *call);
bool pmix_disconnect(struct call *call);
bool pmix_group_construct(struct call *call);
