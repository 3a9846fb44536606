/* The directory in which a host keeps a job's shipped files, and what becomes of it when the job
 * ends. All that is needed for that is in the directory, so that the guard process can finish if
 * the daemon dies. These functions block. */
#pragma once

#include "ship/inventory.h"
#include "ship/protocol.h"

/* The names within the job's directory. */
#define SHIP_SUBDIRECTORY "ship"
#define SHIP_NEW_INVENTORY "list"
/* Renaming the inventory records that results are to be kept, and works even on a full disk. */
#define SHIP_INVENTORY "list.keep"

/* Records that the shipped files are to go into the cache that holds JOB_DIRECTORY. Returns a
 * descriptor, or -1, that the caller keeps open for as long as the job lives. */
int received_mark_cached(const char *job_directory, const struct ship_terms *terms);
/* Adds to that MARK how much of the disk the files take, once all are there. */
void received_note_size(int mark, uint64_t bytes);
/* Removes the shipped files of jobs in CACHE whose daemon and guard were both killed. */
void received_sweep(const char *cache);

/* From now on, new or changed files in the subdirectory are the user's results, and are kept. */
void received_keep_results(const char *job_directory);
/* As inventory_walk, for the job's subdirectory once results are to be kept. */
bool received_walk(const char *job_directory, bool prune, file_visitor *visit, void *ctx);
/* If results are to be kept, removes the unchanged shipped files, or moves them to the cache.
 * Returns true if results remain. */
bool received_sort_out(const char *job_directory);
