/* --ship and --ship-file: the list of what goes to every host. */
#pragma once

#include "placement/config.h"
#include "ship/protocol.h"

struct ship_request {
    const struct strv *files;
    bool programs; /* and their libraries */
    const struct apps *apps;
    const struct job_config *config;
};

struct manifest {
    struct strv files;
    bool programs;
    struct apps apps;
    struct job_config config; /* only its variables */
    _Atomic bool cancelled;   /* another thread may set it, to cut the listing short */

    struct item {
        enum ship_step_kind step;
        char *source, *path; /* here, and among the shipped files */
        uint32_t mode;
        uint64_t size;
    } * items;
    size_t count;
    struct table sources; /* by path */
    uint64_t bytes;
};

void manifest_init(struct manifest *m, const struct ship_request *request); /* copies it */
void manifest_fini(struct manifest *m);
/* Lists the files, and rewrites the programs' command lines to run the shipped copies. It blocks.
 */
bool manifest_make(struct manifest *m, struct error *err);
