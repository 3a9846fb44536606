/* --ship and --ship-file: the list of what goes to every host. */
#pragma once

#include "cli/options.h"
#include "ship/protocol.h"

struct manifest {
    struct item {
        enum ship_step_kind step;
        char *source, *path; /* here, and within the cargo */
        uint32_t mode;
        uint64_t size;
    } * items;
    size_t count;
    struct table sources; /* by path */
    uint64_t bytes;
};

/* Lists the files, and rewrites the programs' command lines to run the shipped copies. */
bool manifest_make(struct manifest *m, struct options *o, const struct strv *env,
                   struct error *err);
