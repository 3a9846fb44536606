/* --survive: which ranks of an attempt have died, in the order in which every host is told. */
#pragma once

#include "job/context.h"

/* All zeros is no death. */
struct survival {
    struct announced_death {
        uint32_t world;
        struct msg_death ranks;
    } * deaths; /* of the worlds that still exist */
    size_t ndeaths;
    uint32_t serial;
    uint64_t succeeded; /* ranks */
};

void survival_fini(struct survival *s);

/* Takes an exit that the rank table has. True if the attempt is to go on as if it had not happened;
 * false for a success, and for a survivor that has failed by itself. */
bool survival_take_exit(struct survival *s, const struct job_context *job,
                        const struct rank_table *ranks, const struct world_record *w,
                        const struct rank_exit *e);
/* Announces these ranks, unless that has been done. */
void survival_announce(struct survival *s, const struct job_context *job, uint32_t world,
                       uint32_t rank, uint32_t count);
void survival_resend(const struct survival *s, const struct job_context *job);
bool survival_has_deaths(const struct survival *s, uint32_t world);
void survival_forget_world(struct survival *s, uint32_t world);
