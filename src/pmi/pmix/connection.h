/* PMIx, which Open MPI speaks, as OpenPMIx puts it on the wire. This is the framing and the
 * handshake; pmix_commands.c serves the requests. */
#pragma once

#include "pmi/store.h"

enum pmix_status {
    PMIX_SUCCESS = 0,
    PMIX_ERROR = -1,
    PMIX_BAD_CREDENTIAL = -12,
    PMIX_NOT_FOUND = -46,
    PMIX_NOT_SUPPORTED = -47,
};

enum step pmix_step(struct pmi_client *c, struct error *err);

/* TAG is the request's four bytes. The first sends BODY as it is; the second after a status. */
void pmix_send(struct pmi_client *c, struct span tag, struct span body);
void pmix_reply(struct pmi_client *c, struct span tag, enum pmix_status status, struct span rest);

bool pmix_serve(struct pmi_client *c, struct span tag, struct span request, struct error *err);
