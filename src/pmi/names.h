/* The launcher's table of published names, by which ranks of any world find each other. */
#pragma once

#include "base/list.h"
#include "base/table.h"
#include "tree/message.h"

enum { NAMES_MAX = 64 << 20 }; /* bytes, with the lookups that wait; past it, requests fail */

/* All zeros, but for SENDER, is empty. */
struct names {
    struct sender sender;
    struct table entries;
    struct list lookups;
    size_t bytes;
};

void names_fini(struct names *names);
/* Serves a publish, lookup or unpublish from a rank of the world with this name. False if it is
 * malformed. pmi/request.h has the bodies. */
bool names_serve(struct names *names, const struct message *q, const char *world_name);
/* Drops the lookups that a world's ranks were waiting in. What they published stays. */
void names_forget_world(struct names *names, uint32_t world);
