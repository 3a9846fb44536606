/* Lists the files that --ship and --ship-file send to every host. */
#pragma once

#include "placement/config.h"
#include "ship/protocol.h"

struct ship_request {
    const struct strv *files;
    bool programs; /* also ship the programs and their libraries */
    const struct apps *apps;
    const struct job_config *config;
};

struct manifest {
    struct strv files;
    bool programs;
    struct apps apps;
    struct job_config config; /* only the environment variables are filled in */
    _Atomic bool cancelled;   /* another thread may set it, to cut the listing short */

    struct item {
        enum ship_step_kind step;
        char *source, *path; /* the path on this host, and the path within the shipped directory */
        uint32_t mode;
        uint64_t size;
    } * items;
    size_t count;
    struct table sources; /* maps each item's PATH to its SOURCE */
    uint64_t bytes;
};

/* Copies what it needs from REQUEST. */
void manifest_init(struct manifest *m, const struct ship_request *request);
void manifest_fini(struct manifest *m);
/* Lists the files, and rewrites the programs' command lines to run the shipped copies. Blocks. */
bool manifest_make(struct manifest *m, struct error *err);
