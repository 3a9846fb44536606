/* Deals a host's CPUs out to ranks, for --map-by and --bind-to. It makes no system calls. */
#pragma once

#include "rank/topology.h"

#define NO_NUMA UINT32_MAX

/* Consecutive CPUs of a topology, such as those of one socket. */
struct domain {
    const struct cpu *first, *end;
};

/* The part of the host that one rank is bound to. */
struct slot {
    uint32_t near_numa; /* set by the caller: the NUMA node of the rank's GPU, or NO_NUMA */
    const struct topology *topology;
    struct domain domain;
    enum level unit;
    uint32_t turn, width; /* the rank gets WIDTH units of DOMAIN, starting at TURN * WIDTH */
};

/* Fills in COUNT slots. T must have at least one CPU, and must outlive the slots. */
void layout_deal(const struct topology *t, const struct binding *b, struct slot *slots,
                 uint32_t count);
/* How many ranks fit on T without sharing a CPU. */
uint32_t layout_capacity(const struct topology *t, const struct binding *b);
void layout_cpus(const struct slot *slot, const struct binding *b, struct cpus *set);

/* Sets SET to the CPUs that LIST names by logical number, which counts T's cores (or hardware
 * threads) from 0. LIST is like "0-3", or like "0:1;1:0-3" to count within sockets. */
bool layout_logical_cpus(const struct topology *t, const struct binding *b, const char *list,
                         struct cpus *set, struct error *err);
