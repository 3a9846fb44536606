/* What a PMIx client is sent. */
#pragma once

#include "pmi/store.h"

enum pmix_status {
    PMIX_SUCCESS = 0,
    PMIX_ERROR = -1,
    PMIX_BAD_CREDENTIAL = -12,
    PMIX_TIMEOUT = -24,
    PMIX_NOT_FOUND = -46,
    PMIX_NOT_SUPPORTED = -47,
    PMIX_PARTIAL_SUCCESS = -52,
};

/* TAG is the request's four bytes. The first sends BODY as it is; the second after a status. */
void pmix_send(struct pmi_client *c, struct span tag, struct span body);
void pmix_reply(struct pmi_client *c, struct span tag, enum pmix_status status, struct span rest);
