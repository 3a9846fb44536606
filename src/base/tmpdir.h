/* Private temporary directories. Their names share a random prefix, and the places that they are in
 * are recorded, so that another process which shares the record can find them all. These block. */
#pragma once

#include <limits.h>

#include "base/error.h"
#include "base/strv.h"

#define SHARED_MEMORY "/dev/shm"
#define TMPDIR_PREFIX "muster."

enum { TMPDIR_RANDOM_BYTES = 6 }; /* they follow TMPDIR_PREFIX in a prefix, in hexadecimal */

/* The most places that can hold temporary directories at one time. A place whose directories have
 * all gone is forgotten to make room. */
enum { TMPDIR_PLACES_MAX = 1024 };

struct tmpdirs {
    char prefix[32];
    _Atomic unsigned count;
    unsigned making[TMPDIR_PLACES_MAX];       /* threads that are about to make a directory there */
    uint64_t uses[TMPDIR_PLACES_MAX];         /* how many directories were ever begun there */
    _Atomic uid_t owners[TMPDIR_PLACES_MAX];  /* of our files there; NFS turns root into nobody */
    char places[TMPDIR_PLACES_MAX][PATH_MAX]; /* empty once forgotten; SHARED_MEMORY is implied */
};

/* Takes a lock that shows this process to be alive, and marks the prefix as one that has such a
 * lock. Call it before the first directory is made. It does not block. */
void tmpdirs_claim(struct tmpdirs *all);
/* Adds this user's directories whose maker has died: the prefix is marked, and nobody holds its
 * lock. OWN is the caller's record. */
void tmpdirs_list_abandoned(const struct tmpdirs *own, struct strv *paths);

/* In SHARED_MEMORY, so it does not block. The caller frees the result. NULL on failure. */
char *tmpdir_make_in_memory(const struct tmpdirs *all);
/* In PREFERRED, which may be NULL, or else in a usual place such as /tmp. Unless ROOM is 0, the
 * place must have that many bytes free, and allow programs to run. */
char *tmpdir_make(struct tmpdirs *all, const char *preferred, uint64_t room, struct error *err);
void tmpdirs_list(const struct tmpdirs *all,
                  struct strv *paths); /* the directories that still exist */
