/* The state of the wire-up service: worlds, this host's ranks in them, and their connections. */
#pragma once

#include "base/list.h"
#include "base/table.h"
#include "placement/rank_set.h"
#include "pmi/ops.h"

enum {
    RANK_DATA_MAX = 16 << 20, /* bytes that one rank may put; libraries use a few kilobytes */
    RANK_WAITS_MAX = 65536,   /* open requests of one rank: at worst, one for each peer */
};

enum protocol { PROTOCOL_PMI1, PROTOCOL_PMI2, PROTOCOL_PMIX };

struct pmi_rank {
    struct pmi_world *world;
    uint32_t rank, app;
    /* The rank's index among this world's ranks on the host, and among the ranks of all worlds on
     * the host. */
    uint16_t local_rank, host_rank;
    enum pmi_phase phase;   /* ABSENT, JOINED or FINALIZED */
    enum protocol protocol; /* the protocol in which the rank last initialised */
    bool exited, warned;
    uint32_t fences, waits; /* open fences, and open requests of every kind */
    size_t charged, wait_bytes;
    struct buf puts; /* the entries that the rank's next fence will carry */

    char *locality, *cpus; /* for PMIx; NULL unless the rank is bound and a client has asked */
    bool committed, gathered, changed;
    struct buf near, far; /* the data committed through PMIx for this host, and for other hosts */
    struct buf for_peers; /* NEAR, encoded for this host's ranks; empty until one asks */
    uint32_t *askers;     /* the hosts that wait for the rank to commit */
    size_t naskers;
};

struct pmi_world {
    struct list_link link;
    const struct world *plan;
    const char *name;
    uint32_t node;
    struct pmi_rank *ranks; /* this host's, in order */
    size_t nranks;
    struct table values;
    struct table host_values; /* PMI-2's node attributes */
    struct table fetched;     /* records fetched from other hosts, valid until the next fence */
    struct table fence_uses;  /* how often each rank has entered each fence that names this world */
    struct rank_set dead;
    bool has_records; /* a fence has delivered PMIx records of this world's ranks */
    bool knows_locality;
};

struct pmi {
    const char *host_name;
    uint32_t host;
    const struct pmi_ops *ops;
    void *ctx;
    struct list worlds, clients;
    struct list deaths, events; /* see pmi/pmix/events.h */
    struct table by_id, by_name;
    struct buf host_ranks; /* one byte for each host_rank: whether it is in use */
    struct table queues;   /* see pmi/pending.h */
    struct list pending, timed;
    uint64_t alarm; /* when pmi_expire is due, or 0 if no alarm is set */
    uint32_t tickets;
    bool shares_names; /* see pmi_share_names */
};

/* The result of serving one message from a client's input. STEP_MORE means that the message is not
 * complete yet. */
enum step { STEP_DONE, STEP_MORE, STEP_FAILED };

struct pmi_client {
    struct pmi *pmi;
    void *handle;
    enum protocol protocol;
    struct pmi_rank *rank; /* NULL until a caller has named itself */
    uint32_t port_world;   /* PMI-1: the world whose PMI_PORT the client called, or 0 */
    struct buf in, out;
    bool midway;
    struct list pending;
    struct list_link link;

    struct buf spawn;     /* PMI-1: the blocks of a spawn so far */
    size_t spawn_block;   /* PMI-1: the offset in SPAWN of the last block */
    uint32_t version;     /* PMIx: the client's libpmix version, as 0xMMmmpp */
    bool has_local_peers; /* PMIx: the client was sent the records of its host's ranks */
    bool has_committed, has_default_handler;
    struct table event_codes;    /* PMIx: the event codes that the client has handlers for */
    struct table located_worlds; /* PMIx: names of worlds whose ranks' hosts were sent */
};

struct pmi_world *store_add_world(struct pmi *pmi, const struct world *plan);
void store_remove_world(struct pmi *pmi, struct pmi_world *w);

/* Each of these lookups returns NULL if nothing matches. */
struct pmi_world *store_world(const struct pmi *pmi, uint32_t id);
struct pmi_world *store_world_named(const struct pmi *pmi, struct span name);
struct pmi_rank *store_local_rank(const struct pmi_world *w, uint32_t rank);

bool store_same_attempt(const struct pmi_world *a, const struct pmi_world *b);
const char *store_rank_name(const struct pmi_rank *r); /* as rank_name */
/* Says in ERR whose request was bad. Returns false. */
bool store_blame_request(const struct pmi_client *c, const char *protocol, struct error *err);
/* Counts BYTES against the rank's RANK_DATA_MAX. Returns false once the rank is over that limit. */
bool store_charge(struct pmi_rank *r, size_t bytes, struct error *err);
/* Ends the client's job. */
void store_fail(const struct pmi_client *c, const struct error *why);
void store_learn_locality(const struct pmi *pmi, struct pmi_world *w);
void store_send(const struct pmi *pmi, const struct message *m);

/* Set and get a value in a table of values. The span from value_get is valid until the key is set
 * again. */
void value_set(struct table *t, struct span key, struct span value);
bool value_get(const struct table *t, struct span key, struct span *value);
