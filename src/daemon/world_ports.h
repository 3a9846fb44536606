/* A port on loopback for each world that wants one, so that a call says which world it is for. */
#pragma once

#include "base/loop.h"

/* The owner sets LOOP, ACCEPTED and CTX, and leaves the rest zero. */
struct world_ports {
    struct loop *loop;
    void (*accepted)(void *ctx, uint32_t world, int fd); /* FD is the callee's */
    void *ctx;
    struct table by_world;
};

/* Returns the world's port, which it opens the first time; or 0 and errno. */
uint16_t world_ports_open(struct world_ports *all, uint32_t world);
bool world_ports_has(const struct world_ports *all, uint32_t world);
void world_ports_close(struct world_ports *all, uint32_t world); /* if it has one */
void world_ports_fini(struct world_ports *all);
