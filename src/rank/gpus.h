/* The GPUs that this process may hand out: those that it can open, of NVIDIA, AMD or Intel, under
 * the numbers that the vendor's runtime gives them. A list such as CUDA_VISIBLE_DEVICES narrows
 * them. */
#pragma once

#include "rank/layout.h"

struct gpus {
    const char *variable; /* the variable that tells a rank which GPUs are its own */
    /* NULL, or the setting that makes the vendor's runtime number GPUs as muster does. */
    const char *order_variable, *order_value;
    struct gpu {
        char *name;
        char *uuid;   /* or NULL */
        char *device; /* its real path in /sys; NULL if unknown */
        uint32_t numa_id;
        char *nic; /* NULL, or the nearest network card; see rank/nics.h */
    } * v;
    size_t count;
    bool inaccessible; /* NVIDIA's driver lists GPUs, and this process can open none of them */
};

/* ROOT is "", or a directory that holds a saved sys, proc and dev. */
void gpus_find(struct gpus *gpus, const char *root, const struct strv *env);
void gpus_fini(struct gpus *gpus);
