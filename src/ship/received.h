/* A host's list of the files that were shipped to it. Ranks may write
 * their results there too, and the list is how the two are told apart at the end. It is a file in
 * the job's directory, so that the guard can use it. These block, and leave errno set on failure.
 */
#pragma once

#include <stdbool.h>
#include <time.h>

#define SHIP_SUBDIRECTORY "ship" /* of the job's directory */

struct received {
    int directory, list;
    time_t date; /* every shipped file gets it, so that any later write shows */
};

/* Makes the subdirectory and the list. R needs received_close even after a failure. */
bool received_open(struct received *r, const char *job_directory);
void received_close(struct received *r);
bool received_add(const struct received *r, const char *path);
bool received_close_file(const struct received *r, int fd);

/* From now on, what is new or changed in the subdirectory is the user's. */
void received_keep_results(const char *job_directory);
/* If results are to be kept, removes the shipped files from among them. True if there are some. */
bool received_sort_out(const char *job_directory);
