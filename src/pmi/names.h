/* The launcher's table of published names, by which ranks of any world find each other. */
#pragma once

#include "base/list.h"
#include "base/table.h"
#include "pmi/request.h"

enum { NAMES_MAX = 64 << 20 }; /* bytes, with the lookups that wait; past it, requests fail */

/* All zeros, but for REPLY and CTX, is empty. */
struct names {
    void (*reply)(void *ctx, struct span message);
    void *ctx;
    struct table entries;
    struct list lookups;
    size_t bytes;
};

void names_fini(struct names *names);
/* Serves a publish, lookup or unpublish. False if it is malformed. */
bool names_serve(struct names *names, const struct request *q);
