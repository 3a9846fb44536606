/* Ranks that have died in a job which goes on without them, and how the survivors learn of it. */
#pragma once

#include "pmi/store.h"

bool deaths_take(struct pmi *pmi, const struct message *m); /* false if it is malformed */
void deaths_forget_world(struct pmi *pmi, const struct pmi_world *w);
/* Sends a PMIx client the deaths so far, and from now on each new one. */
void deaths_subscribe(struct pmi_client *c);
