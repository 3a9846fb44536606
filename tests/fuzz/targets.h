/* Every parser, as a function of bytes that aborts if an invariant breaks. libFuzzer drives them at
 * length, and the unit tests briefly, from the same seeds. */
#pragma once

#include "base/buf.h"

struct target {
    const char *name;
    void (*run)(struct span input);
    /* Adds valid input number INDEX; false when there are no more. */
    bool (*seed)(unsigned index, struct buf *out);
};

extern const struct target targets[];
extern const size_t ntargets;

/* Those that are in pool.c. */
void run_tasks(struct span input);
bool seed_tasks(unsigned index, struct buf *out);
void run_demand(struct span input);
bool seed_demand(unsigned index, struct buf *out);

/* And in torchrun.c. */
void run_torchrun(struct span input);
bool seed_torchrun(unsigned index, struct buf *out);

/* Has a caller and an answerer exchange bytes until neither has more to say. */
struct codec;
void shake_hands(struct codec *caller, struct codec *answerer);
const struct identity *test_identity(void);
