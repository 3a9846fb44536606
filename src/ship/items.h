/* A list of files to send, and the reading of those files into steps. A long list is kept in a file
 * with no name, so memory does not grow with it. These functions block. */
#pragma once

#include "base/error.h"
#include "base/table.h"
#include "ship/protocol.h"

/* The bytes of steps in a message. This fits a frame, so that no host has to reassemble one. */
enum { SHIP_CHUNK = 64000 };

struct item {
    struct ship_step entry;
    struct span source; /* for a file, its path on this host */
    struct span head;   /* is sent in place of the file's first SKIP bytes */
    uint32_t skip;
    uint64_t inode; /* 0, or a hash of the identity of a file that has several names */
};

/* A zeroed struct is an empty list. */
struct items {
    size_t count;
    uint64_t bytes; /* in the files */
    struct buf tail, record;
    int file; /* holds the SPILLED bytes that come before TAIL; 0 until it is needed */
    uint64_t spilled, next;
    struct buf ahead; /* the file's bytes from AHEAD_FROM on */
    uint64_t ahead_from;
    uint8_t *seen;         /* a Bloom filter of inodes */
    struct table repeated; /* the inodes that may be listed twice, each with its first path */
};

void items_fini(struct items *all);
void items_add(struct items *all, const struct item *item);
/* Reads the item at NEXT, and moves on. ITEM lasts until the next call. False at the end. */
bool items_next(struct items *all, struct item *item);

/* One pass over a list. The owner sets the first three fields, and leaves the rest zero. */
struct packer {
    struct items *items;
    bool only_offers;
    const struct buf *wanted; /* NULL for all the files, or a bit for each item */

    size_t index;
    struct item item;
    int file; /* 0 between files */
    uint64_t left;
    uint64_t read; /* the bytes of the files so far, with those that were not wanted */
    struct buf data;
    bool finished;
};

void packer_fini(struct packer *p);
/* Adds steps until STEPS has about SIZE bytes, or the pass is FINISHED. An error starts with the
 * file's path. */
bool packer_fill(struct packer *p, struct buf *steps, size_t size, struct error *err);
