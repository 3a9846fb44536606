/* What a job asks of a pool. */
#pragma once

#include "placement/binding.h"

#define WHOLE_HOST LEVEL_COUNT

struct demand {
    uint32_t ranks;       /* 0 for as many as the idle pool holds */
    uint32_t per_place;   /* 0, or the ranks on each PLACE */
    enum level place;     /* LEVEL_NONE for a host */
    enum level unit;      /* what a rank is bound to; WHOLE_HOST if the job picks its own CPUs */
    uint32_t width;       /* units for each rank; 0 for a slot's share of the host */
    uint32_t gpus;        /* for each rank */
    bool spread;          /* use as many hosts as have room */
    bool oversubscribe;   /* run even with more ranks than the pool has slots */
    struct hosts hosts;   /* the only hosts to use; empty for any */
    bool exact;           /* each of HOSTS must run exactly as many ranks as it has slots */
    uint32_t gpu_sharers; /* see struct binding */
};

void demand_fini(struct demand *d);
void demand_encode(const struct demand *d, struct buf *out);
void demand_decode(struct demand *d, struct reader *r);
