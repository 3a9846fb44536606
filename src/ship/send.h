/* Sends the files of a manifest down the tree. */
#pragma once

#include <sodium.h>

#include "ship/manifest.h"
#include "tree/node.h"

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
