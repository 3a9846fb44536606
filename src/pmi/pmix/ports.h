/* Recognises the port names of Open MPI's MPI_Comm_accept and MPI_Comm_connect. */
#pragma once

#include "pmi/store.h"

/* Whether KEY is MPI_Comm_connect's lookup for a port that no world of OWN's attempt opened. */
bool port_is_foreign(const struct pmi_world *own, const struct pmi *pmi, struct span key);
