/* Reads the files in which a site or a user configures Open MPI, UCX and NCCL. In each of these
 * libraries an environment variable overrides the files, so muster must not set a variable for
 * anything that a file sets. */
#pragma once

#include "base/strv.h"

/* Adds to NAMES the environment variable for each setting in the files that PROGRAM's Open MPI and
 * UCX would read. PROGRAM, which may be NULL, will run in DIRECTORY with ENV. Blocks, and runs the
 * program's dynamic loader. */
void site_files_read(const char *program, const char *directory, const struct strv *env,
                     struct strv *names);

/* As site_files_read, but repeats the last answer if the question is the same and came within the
 * last second. This is for tasks, of which a host may start thousands in that time. */
void site_files_read_recent(const char *program, const char *directory, const struct strv *env,
                            struct strv *names);

/* As site_files_read, for NCCL's files. */
void site_files_read_nccl(const char *directory, const struct strv *env, struct strv *names);

/* Adds to NAMES the settings in the TEXT of one file. PREFIX, such as "OMPI_MCA_", turns a
 * setting's name into its variable's name. */
void site_files_parse(struct span text, const char *prefix, struct strv *names);

/* Returns the configuration directory of the Open MPI among LIBRARIES, which come from
 * elf_list_libraries. The caller frees the result, which may be NULL. */
char *site_files_open_mpi_directory(const struct strv *libraries, const char *directory,
                                    const struct strv *env);
