/* The sockets over which ranks reach the wire-up service: each rank's PMI_FD, and a port on
 * loopback for PMIx. A world that asks gets a port for PMI-1 too. */
#pragma once

#include "daemon/state.h"

typedef bool locality_fn(const struct host_world *w, uint32_t local_rank, struct buf *locality,
                         struct buf *cpus);

/* IS_STOPPED says whether a world's ranks may be silent through no fault of theirs. */
void pmi_server_start(struct local_host *host, bool (*is_stopped)(const struct host_world *w),
                      locality_fn *locality);
void pmi_server_stop(struct local_host *host);
uint16_t pmi_server_port(const struct local_host *host); /* 0 if there is none */
/* Returns the world's PMI_PORT, which it opens the first time. On failure it fails the job, and
 * returns 0. */
uint16_t pmi_server_world_port(const struct host_world *w);

/* Returns the rank's end of its PMI socket, which the caller closes; or -1 and errno. */
int pmi_server_connect(struct rank *r);
/* Serves whatever the rank has sent so far. */
void pmi_server_catch_up(struct rank *r);
void pmi_server_close_world(struct host_world *w);
/* Serves what any of the world's ranks has sent, and closes the connections that they have closed.
 */
void pmi_server_catch_up_world(struct host_world *w);
