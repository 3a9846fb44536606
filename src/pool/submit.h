/* A muster that runs inside a pool: a launcher in all but that it logs in nowhere. */
#pragma once

#include "cli/settings.h"

/* The name of the pool that this request goes to, or NULL. */
const char *submit_target(const struct options *o, const struct strv *env);
/* False if it never got slots. Otherwise the verdict has been shown, and STATUS is the job's. */
bool submit(const char *pool, struct options *o, const struct strv *env, int *status,
            struct error *err);
