/* Frames the messages that are sent to a PMIx client. */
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

/* TAG is the four bytes that identify the request. pmix_send sends BODY as it is, and pmix_reply
 * sends STATUS followed by REST. */
void pmix_send(struct pmi_client *c, struct span tag, struct span body);
void pmix_reply(struct pmi_client *c, struct span tag, enum pmix_status status, struct span rest);
