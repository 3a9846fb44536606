/* A wire-up service on host 0 of a job of four ranks on two hosts, with the tree played by hand. */
#pragma once

#include "pmi/names.h"
#include "pmi/pmi.h"

#define FIXTURE_WORLD "job@1"
#define FIXTURE_ID ((1U << WORLD_BITS) + 1)

struct fixture {
    struct pmi *pmi;
    struct world *world;
    struct names names;
    struct buf inbox; /* messages for the service, as on a lane */
    struct buf fence_name, printed, spawn;
    uint32_t fetches, aborts, failures, abort_code;
    bool has_share;
};

struct world *world_of(uint32_t hosts, uint32_t each);
struct fixture *fixture_new(void);
void fixture_free(struct fixture *f);
/* Releases every fence that was entered, and delivers the launcher's replies. */
void fixture_settle(struct fixture *f);

/* The bytes of a PMIx client. */
void pmix_hello(struct buf *out, const char *world, uint32_t rank, const char *version);
struct buf pmix_command(unsigned number);
void pmix_add_take(struct buf *out, struct buf *command);

uint64_t next_random(uint64_t *state);
