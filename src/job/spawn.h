/* MPI_Comm_spawn, at the launcher: from a rank's request to a world that is placed. */
#pragma once

#include "job/context.h"

struct spawn_request {
    struct apps apps;
    struct strv preput;
};

/* R needs spawn_request_fini even after a failure. */
bool spawn_request_decode(struct spawn_request *r, struct span body);
void spawn_request_fini(struct spawn_request *r);

/* A request that may have to wait, for its host files to be read and for new hosts to come up. */
struct pending_spawn {
    struct list_link link;
    struct job_context *job;
    struct message asker; /* the MSG_REQUEST, without its body */
    struct spawn_request request;
    bool reading, abandoned;

    /* The worker thread owns these fields while READING is set. */
    char *directory;
    struct hosts new_hosts;
    struct error error; /* its status is 0 unless it has failed */
};

/* NULL if M is malformed. */
struct pending_spawn *spawn_begin(struct job_context *job, const struct message *m);
void spawn_free(struct pending_spawn *s); /* safe even while the worker is reading */

enum spawn_result { SPAWN_WAITS, SPAWN_PLACED, SPAWN_FAILED };

enum spawn_result spawn_advance(struct pending_spawn *s, struct job_context *job,
                                const struct rank_table *ranks, const struct world *parent,
                                struct world **world, struct error *err);
