/* The PMIx requests that store a rank's data and read its peers'. */
#pragma once

#include "pmi/pmix/call.h"

bool pmix_commit(struct call *call);
bool pmix_get(struct call *call);
