/* The launcher's table of published names (MPI_Publish_name), by which ranks of any world find each
 * other. */
#pragma once

#include "base/list.h"
#include "base/table.h"
#include "tree/message.h"

/* The most bytes that names and waiting lookups may take. Beyond this, requests fail. */
enum { NAMES_MAX = 64 << 20 };

/* The owner sets SENDER, and leaves the other fields zero. */
struct names {
    struct sender sender;
    struct table entries;
    struct list lookups;
    size_t bytes;
};

void names_fini(struct names *names);
/* Serves Q, a publish, lookup or unpublish from a rank of the world WORLD_NAME. Returns false if Q
 * is malformed. pmi/request.h describes the bodies. */
bool names_serve(struct names *names, const struct message *q, const char *world_name);
/* Drops the waiting lookups of a world's ranks. The names that those ranks published stay. */
void names_forget_world(struct names *names, uint32_t world);
