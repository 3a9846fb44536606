/* Serves PyTorch's store on MASTER_PORT, as torchrun's agent does, so that the store outlives rank
 * 0. PyTorch's clients cannot authenticate, so only a muster that is called as torchrun opens it.
 */
#pragma once

#include "daemon/state.h"

struct torch_server;

/* If W has rank 0 on this host and its ranks were promised a store, replaces *SERVER, which may
 * be NULL, with an empty store. False if the port cannot be opened, in which case W has been
 * failed. */
bool torch_server_start(struct torch_server **server, const struct host_world *w);
void torch_server_free(struct torch_server *server);
