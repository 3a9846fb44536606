/* Finds the files of programs, including muster's own. These functions block. */
#pragma once

/* Finds the program NAME as a shell would whose working directory is DIRECTORY (NULL for the
 * current one). The caller frees the result. Returns NULL and sets errno if no executable is
 * found. */
char *path_find(const char *name, const char *search_path, const char *directory);
/* The path of muster's own executable, which the caller frees, or NULL; and a descriptor for
 * reading that executable, or -1. */
char *path_of_self(void);
int path_open_self(void);
/* The installation prefix of FILE, after resolving symbolic links: /opt/x for /opt/x/lib/libmpi.so
 * or /opt/x/bin/mpicc, and /usr for /usr/lib/x86_64-linux-gnu/libmpi.so. NULL if FILE is NULL or
 * missing. */
char *path_prefix(const char *file);
