/* A host's list of the files that were shipped to it. Ranks that start among those files write
 * their results there too, and the list is how the two are told apart at the end. It is a file in
 * the job's directory, so that the guard can use it. These block. */
#pragma once

#include <sys/stat.h>

#include "base/span.h"

#define SHIP_SUBDIRECTORY "ship" /* within the job's */

int shipped_list_create(const char *job_directory); /* a descriptor, or -1 and errno */
bool shipped_list_add(int list, const char *path);
/* Closes a file once it is written, and dates it so that any later write shows. */
bool shipped_file_close(int fd, time_t date);

/* Removes the shipped files that nobody has changed. False if something else is left among them. */
bool shipped_remove_unchanged(const char *job_directory, time_t date);
