/* What a daemon knows of a rank's death beyond its wait status. It travels as the details of a
 * struct rank_exit. */
#pragma once

#include "base/buf.h"

enum {
    CORE_NAME_MAX = 4096,
    RECENT_MS = 60000, /* older words say nothing of a death */
};

enum oom_finding {
    OOM_UNKNOWN, /* the kernel keeps no count, or the question does not arise */
    OOM_NO,
    OOM_LIKELY, /* it killed some process on that host */
    OOM_YES,    /* and in the rank's cgroup */
};

enum core_kind {
    CORE_NONE,
    CORE_DISABLED, /* by `ulimit -c 0` */
    CORE_FILE,
    CORE_PIPED, /* to a program, such as systemd-coredump */
};

struct death_details {
    uint32_t pid;
    uint8_t oom;       /* enum oom_finding */
    uint8_t core_kind; /* enum core_kind */
    struct span core;  /* the file, in which * stands for what muster cannot know; or the program */

    struct span words; /* see blame/words.h */
    bool reads_as_error;
    uint32_t age_ms;     /* since the error began, or else since the last of the words */
    bool chose_to_abort; /* its library says that the program itself called MPI_Abort */
};

void death_encode(const struct death_details *d, struct buf *out);
/* D borrows from BYTES. It is all zeros if they are empty or malformed. */
bool death_decode(struct death_details *d, struct span bytes);
