/* Requests that are answered when something happens, filed under what that is. */
#pragma once

#include "pmi/store.h"

enum event { EVENT_FENCE, EVENT_RECORD, EVENT_REPLY, EVENT_HOST_VALUE };

void wait_add(struct pmi_client *c, enum event event, struct span key, resume_fn *resume,
              struct span note);
/* Whether anyone has waited since the last time that it happened. */
bool waits_exist(const struct pmi *pmi, enum event event, struct span key);
void waits_wake(struct pmi *pmi, enum event event, struct span key, struct span result);

void waits_cancel(struct pmi_client *c);
void waits_fini(struct table *waits); /* once no client is left */
