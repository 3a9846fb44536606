/* This host's InfiniBand, RoCE and EFA ports. */
#pragma once

#include "base/strv.h"

/* Adds the ports that UCX can use, such as mlx5_0:1, and no others: UCX warns if it is given a port
 * that it cannot use. ROOT is "", or a directory that holds a saved sys and dev. Blocks. */
void rdma_list_ports(const char *root, struct strv *ports);
bool rdma_has_soft_roce(const char *root); /* blocks */
