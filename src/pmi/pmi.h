/* A host's wire-up service, through which MPI ranks learn who they are and how to reach each other.
 * It is one key-value store, with PMI-1, PMI-2 and PMIx as its front ends. The daemon feeds it
 * bytes and messages, and it never sees a socket. */
#pragma once

#include "pmi/ops.h"

/* HOST_NAME is borrowed. */
struct pmi *pmi_new(uint32_t host, const char *host_name, const struct pmi_ops *ops, void *ctx);
void pmi_free(struct pmi *pmi); /* free the clients first */
/* Declares that jobs see each other's published names, as in a pool, so MPI_Comm_connect may reach
 * another job. */
void pmi_share_names(struct pmi *pmi);

/* WORLD is borrowed until pmi_remove_world. Free the clients of its ranks before removing it. */
void pmi_add_world(struct pmi *pmi, const struct world *world);
void pmi_remove_world(struct pmi *pmi, uint32_t world);
/* The next four functions accept only ranks of this host. */
enum pmi_phase pmi_rank_phase(const struct pmi *pmi, uint32_t world, uint32_t rank);
/* Whether the connection through which the rank last initialised has closed. */
bool pmi_rank_has_hung_up(const struct pmi *pmi, uint32_t world, uint32_t rank);
void pmi_rank_exited(struct pmi *pmi, uint32_t world, uint32_t rank);
/* Whether the rank is between init and finalize of PMI-1 or PMI-2. MPICH then expects SIGUSR1 after
 * each MSG_DEATH, and reads the key PMI_dead_processes. */
bool pmi_rank_wants_signal(const struct pmi *pmi, uint32_t world, uint32_t rank);
/* Asks again for the data that this host's ranks wait for, since a request or its answer may have
 * been lost with a link. MSG_DEATH does this too. */
void pmi_repeat_fetches(struct pmi *pmi);
void pmi_expire(struct pmi *pmi); /* answers the requests that have timed out */

/* Handles MSG_RELEASE, MSG_FETCH, MSG_FETCHED, MSG_REPLY, MSG_DEATH or MSG_NOTIFY. Returns false if
 * M is malformed. */
bool pmi_take(struct pmi *pmi, const struct message *m);

/* Each makes a client for one connection: a rank's PMI_FD, a caller on the PMIx port, or a caller
 * on a world's PMI_PORT. Callers say which rank they are in their first message. */
struct pmi_client *pmi_client_for_rank(struct pmi *pmi, uint32_t world, uint32_t rank,
                                       void *handle);
struct pmi_client *pmi_client_for_caller(struct pmi *pmi, void *handle);
struct pmi_client *pmi_client_for_port(struct pmi *pmi, uint32_t world, void *handle);
void pmi_client_free(struct pmi_client *c);

/* Serves the requests in BYTES, and appends the replies to pmi_client_output. Serving pauses while
 * many replies are unsent: after sending them, call again, with no bytes if none are new. Returns
 * false if the client must be dropped. */
bool pmi_client_feed(struct pmi_client *c, struct span bytes, struct error *err);
struct buf *pmi_client_output(struct pmi_client *c);
uint32_t pmi_client_world(const struct pmi_client *c); /* 0 until its rank is known */
/* Whether the client has sent only part of a message. If so, sets ERR to the error to report should
 * the rest never come. */
bool pmi_client_is_midway(const struct pmi_client *c, struct error *err);
