/* Asks every host what a job's ranks are doing, and makes do with the answers that come in time. */
#pragma once

#include "status/history.h"
#include "status/sample.h"

/* What the launcher knows without asking. */
struct job_summary {
    const char *phase;
    uint32_t restart;
    bool running;        /* so the ranks' states say most */
    struct buf activity; /* otherwise, what it is doing */
    bool output_is_stuck;
    const struct history *history;
    struct strv spares;
};

/* All zeros, but for the first six, is none. */
struct surveys {
    struct loop *loop;
    struct sender to;
    uint32_t job;
    const struct rank_table *table;
    void (*summarize)(void *ctx, struct job_summary *out);
    void *ctx;

    struct list open;
    uint32_t made;
};

struct survey;
typedef void survey_done(void *ctx, const struct survey *survey);

struct survey {
    struct list_link link;
    struct surveys *all;
    const struct rank_table *table;
    uint32_t serial;
    bool stacks;
    bool *answered; /* by host */
    size_t nhosts, silent;
    struct rank_status *ranks; /* the live ones, in order once it is done */
    size_t count;
    struct job_summary job; /* once it is done */
    struct timer deadline;
    survey_done *done;
    void *ctx;
};

/* DONE runs later, and once. */
void survey_start(struct surveys *all, bool stacks, survey_done *done, void *ctx);
/* The same, but each host samples its ranks for PROFILE_MS before it answers. */
void survey_start_profile(struct surveys *all, uint32_t profile_ms, survey_done *done, void *ctx);
/* False if M is malformed. */
bool surveys_take_answer(struct surveys *all, const struct message *m);
void surveys_finish(struct surveys *all);
