/* Deals a host's CPUs out to ranks, for --map-by and --bind-to. It reads nothing. */
#pragma once

#include "rank/topology.h"

#define NO_NUMA UINT32_MAX

/* A run of a topology's CPUs, such as one socket. */
struct domain {
    const struct cpu *first, *end;
};

/* Where one rank goes. */
struct slot {
    uint32_t near_numa; /* given: the node of its GPU, or NO_NUMA */
    const struct topology *topology;
    struct domain domain;
    enum level unit;
    uint32_t turn, width; /* it has the TURNth run of WIDTH units of the domain */
};

/* Fills in COUNT slots. T has at least one CPU, and must outlive them. */
void layout_deal(const struct topology *t, const struct binding *b, struct slot *slots,
                 uint32_t count);
/* How many ranks T holds with no CPU shared. */
uint32_t layout_capacity(const struct topology *t, const struct binding *b);
void layout_cpus(const struct slot *slot, const struct binding *b, struct cpus *set);

/* Cores, or hardware threads, that count from 0: "0-3", or "0:1;1:0-3" within sockets. */
bool layout_logical_cpus(const struct topology *t, const struct binding *b, const char *list,
                         struct cpus *set, struct error *err);
