/* Encodes files as a sequence of steps, for their way to the hosts (MSG_SHIP) and back
 * (MSG_SHIPPED). Each link of the tree already authenticates its own frames. The tag in SHIP_END, a
 * Poly1305 of all the steps after SHIP_BEGIN, also proves that each host wrote exactly what the
 * launcher read.
 *
 *     launcher                               host
 *     BEGIN                            ->
 *     entries with no data, ASK        ->                   (with --ship-cache)
 *                                      <-    WANT
 *     entries and their data, END      ->
 *                                      <-    WRITTEN
 *                                      <-    READY          (with --fetch, once the ranks are gone)
 *     PULL                             ->
 *                                      <-    entries and their data; the last batch has END
 *     SAVED                            ->
 */
#pragma once

#include "base/strv.h"

/* Within the shipped directory, holds what the user did not name: libraries, environments. */
#define SHIP_OWN ".muster"

enum { SHIP_DEPTH_MAX = 32, SHIP_ITEMS_MAX = 1000000 };

enum ship_step_kind {
    /* The entries. BYTES is the path of each, and its directory's entry has come before it. */
    SHIP_DIRECTORY,
    SHIP_FILE,      /* NUMBER is its size, and SHIP_DATA steps with the contents follow */
    SHIP_OFFER,     /* a file whose contents follow later, if some host wants them */
    SHIP_LINK,      /* a symbolic link to TARGET */
    SHIP_HARD_LINK, /* another name of the earlier file TARGET */
    SHIP_MODE,      /* ends a directory whose mode would have kept it from being filled */

    SHIP_DATA,
    SHIP_BEGIN, /* NUMBER counts the launcher's rounds; BYTES is a struct ship_terms */
    SHIP_ASK,
    SHIP_WANT,    /* in round NUMBER; BYTES has a bit for each entry, set for the files it lacks */
    SHIP_WRITTEN, /* in round NUMBER */
    SHIP_READY,   /* NUMBER is an enum ship_results */
    SHIP_PULL,    /* asks for batch NUMBER, counted from 1 */
    SHIP_SAVED,   /* NUMBER is 1 if the host may remove the files that it has sent */
    SHIP_END,     /* BYTES is the tag, on the way to the hosts */
};

enum ship_results {
    RESULTS_NONE,
    RESULTS_WAITING,
    RESULTS_KEPT, /* the host will send nothing more, and BYTES says why */
};

struct ship_step {
    enum ship_step_kind kind;
    uint64_t number;
    struct span bytes, target;
    uint16_t mode;
    uint32_t seconds, nanoseconds; /* a file's mtime */
};

void ship_step_encode(const struct ship_step *step, struct buf *out);
/* Marks R as failed if a path is absolute, or has a "." or a ".." in it. */
struct ship_step ship_step_decode(struct reader *r);
/* Whether PATH is relative, and made only of names. */
bool ship_path_is_plain(struct span path);

/* What a host must know before the first entry. */
struct ship_terms {
    uint8_t key[32];      /* for the tag */
    uint64_t bytes;       /* of all the files */
    char *cache;          /* NULL, or the directory that --ship-cache names */
    uint64_t cache_bytes; /* the cache's bound */
    uint64_t project;     /* the same for launches that ship from the same places */
    struct strv fetch;    /* the patterns of --fetch */
};

void ship_terms_fini(struct ship_terms *t);
void ship_terms_encode(const struct ship_terms *t, struct buf *out);
bool ship_terms_decode(struct ship_terms *t, struct reader *r);

/* A hash of BYTES that is the same in every process. */
uint64_t ship_hash(struct span bytes);
