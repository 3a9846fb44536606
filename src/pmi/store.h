/* The inside of the wire-up service, for its front ends. */
#pragma once

#include "base/list.h"
#include "base/table.h"
#include "job/rank_set.h"
#include "pmi/pmi.h"
#include "pmi/request.h"

enum {
    RANK_DATA_MAX = 16 << 20, /* all that one rank may put; libraries use a few kilobytes */
    RANK_WAITS_MAX = 65536,   /* its unanswered requests: one for each peer, at worst */
};

struct pmi_rank {
    struct pmi_world *world;
    uint32_t rank, app;
    uint16_t local_rank, host_rank; /* among this world's ranks on the host, and among all */
    enum pmi_phase phase;           /* ABSENT, JOINED or FINALIZED */
    bool exited, warned;
    uint32_t fences, waits; /* unanswered */
    size_t charged, wait_bytes;
    struct table uses; /* how often it has entered each fence */
    struct buf puts;   /* records, for its next fence */

    bool committed, gathered, changed;
    struct buf near, far; /* what it committed through PMIx for this host, and for others */
    uint32_t *askers;     /* hosts that wait for that */
    size_t naskers;
};

struct pmi_world {
    const struct world *plan;
    char *name;
    uint32_t node;
    struct pmi_rank *ranks; /* this host's, in order */
    size_t nranks;
    struct table values;
    struct table host_values; /* PMI-2's node attributes */
};

struct pmi {
    const char *job_name, *host_name;
    uint32_t host;
    const struct pmi_ops *ops;
    void *ctx;
    struct pmi_world **worlds;
    size_t nworlds;
    uint16_t host_ranks;
    struct table waits;
    struct table fetched; /* other hosts' records, good until the next fence */
    uint32_t tickets;
};

/* A front end takes one message off the client's input, if a whole one is there. */
enum step { STEP_DONE, STEP_MORE, STEP_FAILED };
typedef enum step front_end(struct pmi_client *c, struct error *err);

struct pmi_client {
    struct pmi *pmi;
    void *handle;
    front_end *step;
    const char *protocol;
    struct pmi_rank *rank; /* NULL until a PMIx caller has named itself */
    struct buf in, out;
    bool midway;
    struct list waits;

    struct buf spawn;     /* PMI-1: the blocks of a spawn so far */
    size_t spawn_block;   /* and where the last of them starts */
    uint32_t version;     /* PMIx: the client's, as 0xMMmmpp */
    bool has_local_peers; /* PMIx: it was sent them all */
};

/* A request that will be answered later. RESULT depends on what was awaited. */
typedef void resume_fn(struct pmi_client *c, struct span note, struct span result);

struct pmi_world *store_world_named(const struct pmi *pmi, struct span name);
struct pmi_rank *store_local_rank(const struct pmi_world *w, uint32_t rank);

/* These fail only at a limit. NOTE comes back to RESUME. */
bool store_put(struct pmi_client *c, struct span key, struct span value, struct error *err);
bool store_get(const struct pmi_world *w, struct span key, struct span *value);
bool store_put_on_host(struct pmi_client *c, struct span key, struct span value, struct error *err);
bool store_get_on_host(const struct pmi_world *w, struct span key, struct span *value);
/* RESULT is the value. */
bool store_await_on_host(struct pmi_client *c, struct span key, resume_fn *resume, struct span note,
                         struct error *err);

/* RESULT is a u32 that no other fence of the job has. GROUP is NULL for the rank's own world. */
bool store_fence(struct pmi_client *c, const struct rank_set *group, struct span tag, bool collect,
                 resume_fn *resume, struct span note, struct error *err);
/* RESULT is the launcher's reply. */
bool store_request(struct pmi_client *c, enum request_kind kind, struct span body,
                   resume_fn *resume, struct span note, struct error *err);

/* What PMIx ranks commit. A record is where a rank runs, and the bytes meant for this host. */
struct record {
    struct span host_name;
    uint32_t node;
    struct span data;
};

void store_commit(struct pmi_client *c, struct span near, struct span far);
bool store_record(const struct pmi *pmi, const struct pmi_world *w, uint32_t rank,
                  struct record *out);
/* Resumes once store_record has it, or never will. */
bool store_await_record(struct pmi_client *c, const struct pmi_world *w, uint32_t rank,
                        resume_fn *resume, struct span note, struct error *err);

void store_abort(const struct pmi_client *c, uint32_t code, struct span text);
