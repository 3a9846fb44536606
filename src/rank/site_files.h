/* The files in which a site or a user configures Open MPI, UCX and NCCL. Each of these libraries
 * lets a variable beat its files, so muster must not set one that a file sets. */
#pragma once

#include "base/strv.h"

/* Adds the settings of the files that PROGRAM would read to NAMES, as the variables that they stand
 * for. PROGRAM may be NULL; it runs in DIRECTORY, with ENV. Blocks, and runs the program's loader.
 */
void site_files_read(const char *program, const char *directory, const struct strv *env,
                     struct strv *names);

/* The same for the text of one file, whose names lack PREFIX. */
void site_files_parse(struct span text, const char *prefix, struct strv *names);

/* Where the Open MPI among LIBRARIES, from elf_list_libraries, has its files. The caller frees the
 * result, which may be NULL. */
char *site_files_open_mpi_directory(const struct strv *libraries, const char *directory,
                                    const struct strv *env);
