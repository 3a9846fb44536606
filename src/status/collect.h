/* Asks every host what its ranks are doing, and makes do with the answers that come in time. */
#pragma once

#include "launcher/run.h"

struct survey {
    struct list_link link;
    struct run *run;
    uint32_t serial;
    bool stacks;
    bool *answered; /* by host */
    size_t silent;
    struct rank_status *ranks; /* the live ones, in order once it is done */
    size_t count;
    struct timer deadline;
    void (*done)(void *ctx, const struct survey *survey);
    void *ctx;
};

/* DONE runs later, and once. */
void survey_start(struct run *run, bool stacks,
                  void (*done)(void *ctx, const struct survey *survey), void *ctx);
bool survey_take_answer(struct run *run, struct reader *message);
void surveys_finish(struct run *run);
