/* The one place that decides which failure an attempt is blamed on: the first cause, and not the
 * deaths that followed from it. It reads the evidence, changes nothing, and makes no system call.
 *
 * Of the contenders, the culprit is the one that is least often an effect of a peer's death. Only
 * among equals does the order in which they were heard count. */
#pragma once

#include "blame/evidence.h"

enum { CANDIDATES_MAX = 3 };

/* It points into the evidence, and is valid until that changes. */
struct blame {
    const struct evidence *evidence;
    enum cause cause;                  /* CAUSE_NONE for a success */
    const struct observation *culprit; /* NULL likewise */
    const struct observation *rival;   /* a failure that may as well have come first, or NULL */
    /* Other ranks that crashed with the culprit, and that nothing tells apart from it. They are in
     * the order of their ranks. */
    const struct observation *twins[OBSERVATIONS_KEPT];
    size_t ntwins;
    /* Other ranks whose last words suggest that they failed before the culprit, likeliest first. */
    const struct observation *candidates[CANDIDATES_MAX];
    size_t ncandidates;
};

struct blame blame_assign(const struct evidence *e);
const char *cause_name(enum cause cause); /* as the report has it */
