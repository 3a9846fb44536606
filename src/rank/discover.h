/* Finds this host's network interfaces, CPUs and GPUs, for the launcher to place ranks by. */
#pragma once

#include "placement/host_info.h"

void discover_interfaces(struct interfaces *interfaces);
/* Counts the cores that this process may use, or with THREADS the hardware threads, up to the
 * cgroup's CPU quota. Sockets, NUMA nodes and caches are counted only with PLACES, and otherwise
 * count as one each. ROOT is as for topology_read. */
void discover_cpus(struct host_info *info, const char *root, bool threads, bool places);
void discover_gpus(struct host_info *info);
