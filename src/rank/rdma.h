/* This host's InfiniBand and RoCE ports. */
#pragma once

#include "base/strv.h"

/* Adds those that UCX can use, such as mlx5_0:1. It warns of any other that is named to it. ROOT is
 * "" but for tests. Blocks. */
void rdma_list_ports(const char *root, struct strv *ports);
