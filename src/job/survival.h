/* --survive: which ranks of an attempt have died, in the order in which every host is told. */
#pragma once

#include "job/context.h"

/* A zeroed struct records no death. */
struct survival {
    struct announced_death {
        uint32_t world;
        struct msg_death ranks;
    } * deaths; /* of the worlds that still exist */
    size_t ndeaths;
    uint32_t serial;
    uint64_t succeeded; /* how many ranks have exited with success */
};

void survival_fini(struct survival *s);

/* Takes an exit that is already in the rank table. Returns true for a death that the attempt
 * survives. Returns false for a success, and for a surviving rank that has failed by itself. */
bool survival_take_exit(struct survival *s, const struct job_context *job,
                        const struct rank_table *ranks, const struct world_record *w,
                        const struct rank_exit *e);
/* Tells the hosts that COUNT ranks from RANK on are dead, unless they have been told. */
void survival_announce(struct survival *s, const struct job_context *job, uint32_t world,
                       uint32_t rank, uint32_t count);
void survival_resend(const struct survival *s, const struct job_context *job);
bool survival_has_deaths(const struct survival *s, uint32_t world);
void survival_forget_world(struct survival *s, uint32_t world);
