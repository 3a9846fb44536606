/* Delivers PMIx events: the deaths that the launcher announces, and the events that ranks raise. A
 * client gets each event that it has a handler for, including events from before it registered the
 * handler. */
#pragma once

#include "pmi/pmix/call.h"

bool pmix_register_events(struct call *call);
bool pmix_notify(struct call *call);

bool events_take_notify(struct pmi *pmi, const struct message *m); /* false if M is malformed */
/* False if this death has been announced before. */
bool events_announce_death(struct pmi *pmi, const struct pmi_world *w, struct msg_death death);
void events_forget_world(struct pmi *pmi, const struct pmi_world *w);
