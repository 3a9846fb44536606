/* A muster that runs inside a pool. It acts as a launcher, but gets its hosts from the pool and
 * logs in nowhere. */
#pragma once

#include "cli/settings.h"

/* The name of the pool that this request goes to, or NULL. */
const char *submit_target(const struct options *o, const struct strv *env);
/* False if the job never got slots. Otherwise the verdict has been printed, and STATUS is the job's
 * exit status. */
bool submit(const char *pool, struct options *o, const struct strv *env, int *status,
            struct error *err);
