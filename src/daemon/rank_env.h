/* The variables that all of a world's ranks on this host share: how to reach us and each other. */
#pragma once

#include "daemon/pmi_server.h"

/* CROWDED: the host has more ranks than CPUs. */
void briefing_add(const struct wireup *wireup, const struct world *world, bool crowded,
                  struct strv *env);
