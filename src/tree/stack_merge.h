/* Merges equal stacks on their way to the launcher.
 *
 * In MSG_STATUS each rank refers to its stack by an id, and the texts come separately. A daemon
 * drops the texts that it has already passed on for the same query. So a text crosses each link
 * once, however many ranks below have it, and no daemon waits for a slow host. */
#pragma once

#include "base/table.h"
#include "tree/message.h"

struct stack_text {
    uint64_t id; /* a hash of TEXT, and never 0 */
    struct span text;
};

struct stack_text stack_text_of(struct span text);
void stack_text_encode(struct stack_text stack, struct buf *out);
struct stack_text stack_text_decode(struct reader *r);

/* Adds the stacks of STATUS that are not in PASSED to FRESH, and notes them in PASSED. The caller
 * empties PASSED whenever a query goes down, because a later job may repeat this one's numbers. */
void stacks_merge(struct table *passed, const struct message *status, struct buf *fresh);
