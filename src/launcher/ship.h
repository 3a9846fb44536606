/* --ship and --ship-file: what goes to every host, and the sending of it. */
#pragma once

#include <sodium.h>

#include "job/cargo.h"
#include "launcher/options.h"
#include "tree/node.h"

struct manifest {
    struct item {
        enum cargo_step step;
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

struct shipment {
    const struct manifest *manifest;
    struct node *node;
    size_t next;
    int file; /* -1 between files */
    uint64_t left, sent;
    crypto_onetimeauth_state tag;
    bool finished;
};

void shipment_start(struct shipment *s, const struct manifest *m, struct node *node);
/* Sends as much as the hosts can take. */
bool shipment_advance(struct shipment *s, struct error *err);
void shipment_fini(struct shipment *s);
