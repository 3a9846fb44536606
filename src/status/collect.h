/* A survey asks every host what a job's ranks are doing, and makes do with the answers that come in
 * time. */
#pragma once

#include "status/history.h"
#include "status/sample.h"

/* What the launcher knows without asking. */
struct job_summary {
    const char *phase;
    uint32_t restart;
    bool running;        /* the ranks have been started, and the job is not yet ending */
    struct buf activity; /* what the launcher is doing, if the job is not running */
    bool output_is_stuck;
    const struct history *history;
    struct strv spares;
};

/* The surveys of one job. The owner sets the fields from LOOP to CTX, and leaves the rest zero. */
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

/* A stack that one or more ranks have, with the readings of status/stack.h. In a survey for
 * --profile, TEXT is a profile and the rest is empty. */
struct seen_stack {
    struct buf text;
    struct buf place, whereabouts, description;
};

enum host_reply { HOST_SILENT, HOST_PROMISED, HOST_ANSWERED };

struct survey;
typedef void survey_done(void *ctx, const struct survey *survey);

struct survey {
    struct list_link link;
    struct surveys *all;
    const struct rank_table *table;
    struct msg_query query;
    uint8_t *replies; /* an enum host_reply for each host */
    size_t nhosts;
    size_t silent, promised; /* hosts that have not answered; those of them that have promised to */
    bool awaits_only_promises; /* the time for a first word from a host is over */
    struct rank_status *ranks; /* the live ranks; in order once the survey is done */
    size_t count;
    size_t helpers; /* once the survey is done, the live helpers follow the COUNT ranks in RANKS */
    struct strv answers;    /* copies of the hosts' messages, which RANKS point into */
    struct table stacks;    /* struct seen_stack, by id */
    struct job_summary job; /* filled in once the survey is done */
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
void surveys_finish(struct surveys *all); /* ends the open surveys now, with the answers so far */
