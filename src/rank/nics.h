/* The network card that is nearest to each GPU. */
#pragma once

#include "rank/gpus.h"

/* Sets each GPU's NIC, among the cards of the fastest kind that the host has: InfiniBand and RoCE,
 * Slingshot, then Ethernet. Nearest is by the PCI tree, then by NUMA node; GPUs that have the same
 * choice take different cards. */
void nics_match(struct gpus *gpus, const char *root);
