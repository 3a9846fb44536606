/* Keeps the ranks' own traffic off networks that have been shown not to connect the hosts.
 *
 * A network is bad if several hosts have the same address on it, or if a daemon that reached its
 * parent one way could not reach it on that network. It is good if a daemon did and it is not bad.
 * The launcher judges; each daemon then picks among its own interfaces. */
#pragma once

#include "placement/host_info.h"

/* GOOD stays empty unless some network is bad. HOSTS has COUNT entries. */
void networks_judge(const struct host_info *hosts, size_t count, struct addresses *good,
                    struct addresses *bad);

/* The interfaces of a host that its ranks should keep to; none if they need no advice. PINNED is
 * NULL or the user's choice. The caller frees OUT's array. */
void networks_choose(const struct host_info *host, const struct addresses *good,
                     const struct addresses *bad, const char *pinned, struct interfaces *out);

/* The address at which other hosts are most likely to reach this one. */
struct address networks_address(const struct host_info *hosts, size_t count, size_t which,
                                const struct interfaces *chosen);

/* Tells the libraries, except where ENV does, or a file: CONFIGURED names the variables that those
 * stand for. FABRICS are RDMA ports, such as mlx5_0:1. */
void networks_environment(const struct interfaces *chosen, const struct strv *fabrics,
                          const struct strv *configured, struct strv *env);
