/* Finds out what this host has. */
#pragma once

#include "placement/host_info.h"

void discover_interfaces(struct interfaces *interfaces);
/* The cores that this process may use, or with THREADS the hardware threads, within its quota.
 * Without PLACES the levels above a core count as one each. ROOT is as for topology_read. */
void discover_cpus(struct host_info *info, const char *root, bool threads, bool places);
void discover_gpus(struct host_info *info);
