/* Keeps the ranks' own traffic off networks that have been shown not to connect the hosts.
 *
 * A network is bad if several hosts have the same address on it, or if a daemon failed to reach its
 * parent on that network but succeeded on another. A network is good if it is not bad and some
 * daemon reached its parent on it. The launcher classifies the networks; each daemon then chooses
 * among its own interfaces. */
#pragma once

#include "placement/host_info.h"

/* Classifies the networks of the COUNT HOSTS. GOOD stays empty unless some network is bad. */
void networks_judge(const struct host_info *hosts, size_t count, struct addresses *good,
                    struct addresses *bad);

/* Chooses the interfaces that HOST's ranks should use. OUT stays empty if the libraries can be left
 * to choose. PINNED is the user's --net list, or NULL. The caller frees OUT's array. */
void networks_choose(const struct host_info *host, const struct addresses *good,
                     const struct addresses *bad, const char *pinned, struct interfaces *out);

/* The address at which other hosts are most likely to reach HOSTS[WHICH]. */
struct address networks_address(const struct host_info *hosts, size_t count, size_t which,
                                const struct interfaces *chosen);

/* Adds to ENV the variables that make MPI, UCX, NCCL and Gloo use the CHOSEN interfaces. The user's
 * own settings are kept: those in ENV, and those in the libraries' configuration files, which
 * CONFIGURED lists as variables. FABRICS lists RDMA ports, such as mlx5_0:1. */
void networks_environment(const struct interfaces *chosen, const struct strv *fabrics,
                          const struct strv *configured, struct strv *env);
