/* MPI_Comm_spawn, at the launcher: from a rank's request to a world that is placed. */
#pragma once

#include "job/rank_table.h"
#include "plan/plan.h"

struct spawn_request {
    struct apps apps;
    struct strv preput;
};

/* R needs spawn_request_fini even after a failure. */
bool spawn_request_decode(struct spawn_request *r, struct span body);
void spawn_request_fini(struct spawn_request *r);

/* Takes what R holds. NULL if the world cannot be had. */
struct world *spawn_place(struct spawn_request *r, const struct plan *plan,
                          const struct host_info *info, const struct rank_table *ranks,
                          const struct world *parent, uint32_t parent_rank, struct error *err);
