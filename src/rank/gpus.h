/* The GPUs that this process may hand out: those in the visible list where one is set, else all of
 * the first vendor that has any, of NVIDIA, AMD and Intel. */
#pragma once

#include "base/strv.h"

#define NO_NUMA UINT32_MAX

struct gpus {
    const char *variable; /* the one that tells a rank which are its own */
    bool by_pci_order;    /* our numbers are those of the bus, which is not CUDA's default */
    struct gpu {
        char *name;
        uint32_t numa_id;
    } * v;
    size_t count;
};

/* ROOT is "", or a directory that holds a saved sys, proc and dev. */
void gpus_find(struct gpus *gpus, const char *root, const struct strv *env);
void gpus_fini(struct gpus *gpus);
