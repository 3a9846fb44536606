/* A host's wire-up service: one key-value store, with PMI-1, PMI-2 and PMIx as its front ends.
 * It is fed bytes and events, and never sees a socket. */
#pragma once

#include "base/error.h"
#include "job/world.h"

enum pmi_phase {
    PHASE_ABSENT, /* it has not spoken */
    PHASE_JOINED,
    PHASE_FENCE,   /* joined, and waits in a fence */
    PHASE_WAITING, /* joined, and waits for a value or a spawn */
    PHASE_FINALIZED,
    PHASE_COUNT,
};

/* None of these may call back into the service. */
struct pmi_ops {
    void (*output)(void *handle); /* that client has something new to send */
    void (*fence)(void *ctx, struct span name, struct span data);
    void (*fetch)(void *ctx, uint32_t world, uint32_t rank);
    void (*fetched)(void *ctx, uint32_t host, uint32_t world, uint32_t rank, struct span record);
    void (*request)(void *ctx, struct span request); /* see pmi/request.h */
    void (*abort)(void *ctx, uint32_t world, uint32_t rank, uint32_t code, struct span text);
    void (*print)(void *ctx, uint32_t world, uint32_t rank, struct span text);
    const char *(*scratch)(void *ctx);         /* a private directory, or NULL */
    void (*put)(void *ctx, struct span value); /* optional: sees what each rank puts */
};

/* The strings are borrowed. */
struct pmi *pmi_new(const char *job_name, uint32_t host, const char *host_name,
                    const struct pmi_ops *ops, void *ctx);
void pmi_free(struct pmi *pmi); /* after its clients */

/* Worlds are borrowed, and come in order. */
void pmi_add_world(struct pmi *pmi, const struct world *world);
const char *pmi_world_name(const struct pmi *pmi, uint32_t world);
/* These two are for ranks of this host. */
enum pmi_phase pmi_rank_phase(const struct pmi *pmi, uint32_t world, uint32_t rank);
void pmi_rank_exited(struct pmi *pmi, uint32_t world, uint32_t rank);

/* The other end of a rank's PMI_FD; and a caller on the PMIx port, who will say who it is. */
struct pmi_client *pmi_client_for_rank(struct pmi *pmi, uint32_t world, uint32_t rank,
                                       void *handle);
struct pmi_client *pmi_client_for_caller(struct pmi *pmi, void *handle);
void pmi_client_free(struct pmi_client *c);

/* Takes bytes, and answers in the output. It pauses while that is long: once it has been sent, feed
 * again, with nothing if need be. False means that the client must be dropped. */
bool pmi_client_feed(struct pmi_client *c, struct span bytes, struct error *err);
struct buf *pmi_client_output(struct pmi_client *c);
bool pmi_client_is_known(const struct pmi_client *c); /* as a rank of this job */
/* Whether it has left a message unfinished, and if so the error for leaving it at that. */
bool pmi_client_is_midway(const struct pmi_client *c, struct error *err);

/* What comes from the tree. Each is false if the bytes are malformed. */
bool pmi_release(struct pmi *pmi, struct reader *r);
bool pmi_fetch(struct pmi *pmi, struct reader *r);
bool pmi_fetched(struct pmi *pmi, struct reader *r);
bool pmi_reply(struct pmi *pmi, struct reader *r);
