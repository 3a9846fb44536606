/* Finds out what this host has. */
#pragma once

#include "job/host_info.h"

void discover_interfaces(struct interfaces *interfaces);
/* The cores that this process may use, or with THREADS the hardware threads, within its quota. */
void discover_cpus(struct host_info *info, bool threads);
void discover_gpus(struct host_info *info);
/* As discover_cpus, for the host that is saved under ROOT. */
void discover_saved_cpus(struct host_info *info, const char *root, bool threads);
