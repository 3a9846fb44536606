/* A host's wire-up service: one key-value store, with PMI-1, PMI-2 and PMIx as its front ends.
 * It is fed bytes and messages, and never sees a socket. */
#pragma once

#include "pmi/ops.h"

/* HOST_NAME is borrowed. */
struct pmi *pmi_new(uint32_t host, const char *host_name, const struct pmi_ops *ops, void *ctx);
void pmi_free(struct pmi *pmi); /* after its clients */
/* Says that the jobs see each other's published names, as in a pool, and so may connect. */
void pmi_share_names(struct pmi *pmi);

/* WORLD is borrowed until it is removed, which must come after its ranks' clients are freed. */
void pmi_add_world(struct pmi *pmi, const struct world *world);
void pmi_remove_world(struct pmi *pmi, uint32_t world);
/* These four are for ranks of this host. */
enum pmi_phase pmi_rank_phase(const struct pmi *pmi, uint32_t world, uint32_t rank);
/* Whether the connection through which it last joined has closed. */
bool pmi_rank_has_hung_up(const struct pmi *pmi, uint32_t world, uint32_t rank);
void pmi_rank_exited(struct pmi *pmi, uint32_t world, uint32_t rank);
/* Whether it is between PMI-1's or PMI-2's init and finalize. MPICH then expects SIGUSR1 after each
 * MSG_DEATH, and reads the key PMI_dead_processes. */
bool pmi_rank_wants_signal(const struct pmi *pmi, uint32_t world, uint32_t rank);
/* Asks again for the data that this host's ranks wait for, since a request or its answer may have
 * been lost with a link. MSG_DEATH does this too. */
void pmi_repeat_fetches(struct pmi *pmi);
void pmi_expire(struct pmi *pmi); /* answers the requests that have timed out */

/* Takes MSG_RELEASE, MSG_FETCH, MSG_FETCHED, MSG_REPLY, MSG_DEATH or MSG_NOTIFY. False if it is
 * malformed. */
bool pmi_take(struct pmi *pmi, const struct message *m);

/* The other end of a rank's PMI_FD; and callers on the PMIx port and on a world's PMI_PORT, who
 * will say who they are. */
struct pmi_client *pmi_client_for_rank(struct pmi *pmi, uint32_t world, uint32_t rank,
                                       void *handle);
struct pmi_client *pmi_client_for_caller(struct pmi *pmi, void *handle);
struct pmi_client *pmi_client_for_port(struct pmi *pmi, uint32_t world, void *handle);
void pmi_client_free(struct pmi_client *c);

/* Takes bytes, and answers in the output. It pauses while that is long: once it has been sent, feed
 * again, with nothing if need be. False means that the client must be dropped. */
bool pmi_client_feed(struct pmi_client *c, struct span bytes, struct error *err);
struct buf *pmi_client_output(struct pmi_client *c);
uint32_t pmi_client_world(const struct pmi_client *c); /* 0 until it is known as a rank */
/* Whether it has left a message unfinished, and if so the error for leaving it at that. */
bool pmi_client_is_midway(const struct pmi_client *c, struct error *err);
