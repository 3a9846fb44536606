/* A host's side of --fetch: finds the matching files that the ranks have made or changed, sends
 * them as the launcher asks, and removes them once the launcher has saved them. */
#pragma once

#include "base/loop.h"
#include "base/strv.h"
#include "tree/message.h"

/* Starts to look in the job's DIRECTORY. The arguments are copied. */
struct results *results_new(struct loop *loop, struct sender to, uint32_t job,
                            const char *directory, const struct strv *patterns);
void results_free(struct results *r); /* safe even while its worker runs; R may be NULL */

void results_take(struct results *r, struct span step); /* the payload of a MSG_SHIP */
void results_keep(struct results *r);                   /* gives up, and tells the launcher */
bool results_are_settled(const struct results *r);
