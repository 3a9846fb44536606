/* The variables that all of a world's ranks on this host share: how to reach us and each other. */
#pragma once

#include "daemon/state.h"
#include "rank/program.h"

/* CROWDED: the host has more ranks than CPUs. */
void rank_env_add_world(const struct host_world *w, bool crowded, struct program *p);
