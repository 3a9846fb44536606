/* A directory that stands for a host's sys, proc and dev. */
#pragma once

#include "base/alloc.h"

extern char saved_root[];

int saved_host_set_up(void **state);
int saved_host_tear_down(void **state);
/* Writes TEXT to the file that the format names. */
void saved_put(const char *text, const char *format, ...) PRINTF(2);
/* Makes a symbolic link to TARGET, which is a path under the root. */
void saved_link(const char *target, const char *format, ...) PRINTF(2);
