/* Publish and lookup for all of a pool's jobs. A name ends with its publisher's attempt. */
#pragma once

#include "pmi/names.h"

struct name_service {
    struct sender tree;
    /* Called before job SEEKER is given a name that job PUBLISHER has published. */
    void (*found)(void *ctx, uint32_t seeker, uint32_t publisher);
    void *ctx;

    struct names names;
    struct table publishers; /* by name: a struct publisher */
    struct table by_job;
};

void name_service_init(struct name_service *s, struct sender tree,
                       void (*found)(void *ctx, uint32_t seeker, uint32_t publisher), void *ctx);
void name_service_fini(struct name_service *s);

/* Serves a request, as names_serve does. */
bool name_service_take(struct name_service *s, const struct message *q, const char *world_name);
void name_service_unpublish_all(struct name_service *s, uint32_t job);
