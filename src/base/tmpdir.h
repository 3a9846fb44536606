/* Private temporary directories. Their names share a random prefix, and the places that they are in
 * are recorded, so that another process which shares the record can find them all. These block. */
#pragma once

#include <limits.h>

#include "base/error.h"
#include "base/strv.h"

#define SHARED_MEMORY "/dev/shm"
#define TMPDIR_PREFIX "muster."

/* That hold a directory at one time. A place that holds none any more is forgotten to make room. */
enum { TMPDIR_PLACES_MAX = 1024 };

struct tmpdirs {
    char prefix[32];
    _Atomic unsigned count;
    unsigned making[TMPDIR_PLACES_MAX];       /* threads that are about to make a directory there */
    uint64_t uses[TMPDIR_PLACES_MAX];         /* how many have ever done so */
    char places[TMPDIR_PLACES_MAX][PATH_MAX]; /* empty once forgotten; SHARED_MEMORY is implied */
};

/* In SHARED_MEMORY, so it does not block. The caller frees the result. NULL on failure. */
char *tmpdir_make_in_memory(const struct tmpdirs *all);
/* In PREFERRED, which may be NULL, or else in a usual place. With ROOM, it must hold that many
 * bytes and allow programs to run. */
char *tmpdir_make(struct tmpdirs *all, const char *preferred, uint64_t room, struct error *err);
void tmpdirs_list(const struct tmpdirs *all, struct strv *paths); /* those that still exist */
