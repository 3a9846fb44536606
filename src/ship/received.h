/* Keeps a host's list of the files that were shipped to it. Ranks may write results into the same
 * directory, and the list tells results from shipped files when the job ends. The list is a file in
 * the job's directory, so that the guard process can use it if the daemon dies. These functions
 * block, and leave errno set on failure. */
#pragma once

#include <stdbool.h>
#include <time.h>

#define SHIP_SUBDIRECTORY "ship" /* within the job's directory */

struct received {
    int directory, list;
    time_t date; /* the mtime given to every shipped file, so that a later write shows */
};

/* Makes the subdirectory and the list. R needs received_close even after a failure. */
bool received_open(struct received *r, const char *job_directory);
void received_close(struct received *r);
bool received_add(const struct received *r, const char *path);
bool received_close_file(const struct received *r, int fd);

/* From now on, new or changed files in the subdirectory are the user's results, and are kept. */
void received_keep_results(const char *job_directory);
/* If results are to be kept, removes the unchanged shipped files. Returns true if results
 * remain. */
bool received_sort_out(const char *job_directory);
