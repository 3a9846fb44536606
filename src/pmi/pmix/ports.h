/* The ports of Open MPI's MPI_Comm_accept and MPI_Comm_connect. */
#pragma once

#include "pmi/store.h"

/* Whether KEY is what MPI_Comm_connect looks up, for a port that no world of OWN's job opened. */
bool port_is_foreign(const struct pmi_world *own, const struct pmi *pmi, struct span key);
