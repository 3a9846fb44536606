/* Private temporary directories. Their names share a random prefix, and the places that they are in
 * are recorded, so that another process which shares the record can find them all. These block. */
#pragma once

#include <limits.h>

#include "base/error.h"
#include "base/strv.h"

#define SHARED_MEMORY "/dev/shm"
#define TMPDIR_PREFIX "muster."

enum { TMPDIR_PLACES_MAX = 16 };

struct tmpdirs {
    char prefix[32];
    _Atomic unsigned count;
    char places[TMPDIR_PLACES_MAX][PATH_MAX];
};

/* The caller frees the result. NULL and errno on failure. */
char *tmpdir_make_in(struct tmpdirs *all, const char *place);
/* In PREFERRED, which may be NULL, or else in a usual place. With ROOM, it must hold that many
 * bytes and allow programs to run. */
char *tmpdir_make(struct tmpdirs *all, const char *preferred, uint64_t room, struct error *err);
void tmpdirs_list(const struct tmpdirs *all, struct strv *paths); /* those that still exist */
