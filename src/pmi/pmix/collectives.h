/* Serves the PMIx requests that every rank of a set must make together. Each is done as a fence. */
#pragma once

#include "pmi/pmix/call.h"

bool pmix_fence(struct call *call);
bool pmix_connect(struct call *call);
bool pmix_disconnect(struct call *call);
bool pmix_group_construct(struct call *call);
