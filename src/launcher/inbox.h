/* What the launcher does with each message from the tree. */
#pragma once

#include "launcher/run.h"

/* The context is the run. */
bool inbox_deliver(void *ctx, enum message type, struct reader *body);
void inbox_reply(void *ctx, struct span message);

void inbox_add_world_take(struct run *run, struct world *world);
