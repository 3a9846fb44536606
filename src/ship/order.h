/* Turns the options for shipping into a list of files, and into command lines that run the copies.
 */
#pragma once

#include "cli/settings.h"
#include "placement/config.h"
#include "ship/manifest.h"

/* It owns all that it points to, so a worker thread may still use it after the job has ended. */
struct ship_order {
    struct strv files;
    char *directory; /* NULL, or what --ship-dir names */
    bool programs, environment;
    bool starts_in_copy;
    struct apps apps;
    struct job_config config; /* only the environment variables are filled in */
    struct manifest manifest;
};

void ship_order_init(struct ship_order *order, const struct options *o, const struct apps *apps,
                     const struct job_config *config);
void ship_order_fini(struct ship_order *order);
/* Fills the manifest, and rewrites the programs to run the shipped copies. Blocks. */
bool ship_order_list(struct ship_order *order, struct error *err);
/* A number that is the same for launches that ship from the same places. */
uint64_t ship_order_project(const struct ship_order *order);
