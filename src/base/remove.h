/* Removes a directory tree of any depth. It follows no link and crosses no mount. It blocks. */
#pragma once

#include "base/error.h"

/* False if something stays; ERR then names the first such thing. A missing PATH is no failure.
 * KEEP is NULL, or the name of an entry of PATH to leave, and PATH with it. */
bool remove_tree(const char *path, const char *keep, struct error *err);
/* A count that grows as long as some thread's removal gets on. */
uint64_t remove_progress(void);
