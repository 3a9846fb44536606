/* What a PMIx client is sent. */
#pragma once

#include "pmi/store.h"

enum pmix_status {
    PMIX_SUCCESS = 0,
    PMIX_ERROR = -1,
    PMIX_BAD_CREDENTIAL = -12,
    PMIX_NOT_FOUND = -46,
    PMIX_NOT_SUPPORTED = -47,
    PMIX_DIED = -200, /* an event: a process ended without finalizing */
};

/* TAG is the request's four bytes. The first sends BODY as it is; the second after a status. */
void pmix_send(struct pmi_client *c, struct span tag, struct span body);
void pmix_reply(struct pmi_client *c, struct span tag, enum pmix_status status, struct span rest);
void pmix_send_death(struct pmi_client *c, const char *world, uint32_t rank);
