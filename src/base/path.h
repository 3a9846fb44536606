/* Finding programs, this one among them. These block. */
#pragma once

/* Finds NAME as a shell in DIRECTORY (NULL for ours) would. The caller frees the result. NULL and
 * errno if there is none that we may run. */
char *path_find(const char *name, const char *search_path, const char *directory);
/* Where this program is, or NULL; and a descriptor for its bytes, or -1. */
char *path_of_self(void);
int path_open_self(void);
/* Where FILE was installed: /opt/x for /opt/x/lib/libmpi.so or /opt/x/bin/mpicc, whatever links
 * lead there, and /usr for /usr/lib/x86_64-linux-gnu/libmpi.so. NULL if FILE is NULL or missing. */
char *path_prefix(const char *file);
