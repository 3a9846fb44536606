/* Removes a directory and everything in it, to any depth, without following symbolic links or
 * crossing mount points. Removal blocks. */
#pragma once

#include "base/error.h"

/* Returns false if something could not be removed; ERR then names the first such file. A missing
 * PATH is not a failure. If KEEP is not NULL, PATH's entry of that name is left in place, and so
 * PATH is too. */
bool remove_directory(const char *path, const char *keep, struct error *err);
/* A counter that grows while any thread's removal is making progress. */
uint64_t remove_progress(void);
void remove_note_progress(void); /* for work that prepares a removal */
