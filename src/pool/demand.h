/* What a job asks of a pool. */
#pragma once

#include "placement/binding.h"

#define WHOLE_HOST LEVEL_COUNT

struct demand {
    uint32_t ranks;     /* 0 for as many as the idle pool holds */
    uint32_t per_place; /* 0, or the ranks on each PLACE */
    enum level place;   /* LEVEL_NONE for a host */
    enum level unit;    /* that ranks are bound to; WHOLE_HOST if the job picks its own CPUs */
    uint32_t width;     /* units for each rank; 0 for a slot's share of the host */
    uint32_t gpus;      /* for each rank */
    bool spread;        /* over as many hosts as have room */
    bool oversubscribe; /* rather than be refused */
    struct hosts hosts; /* none, or the only ones to use */
    bool exact;         /* their slots are the ranks that each is to run */
};

void demand_fini(struct demand *d);
void demand_encode(const struct demand *d, struct buf *out);
void demand_decode(struct demand *d, struct reader *r);
