/* A host's side of shipping: has a worker thread write the files into the job's temporary
 * directory, and at the job's end returns the results that --fetch names. */
#pragma once

#include "base/loop.h"
#include "base/tmpdir.h"
#include "tree/message.h"

/* The receiver reports to TO with MSG_SHIPPED or MSG_FAIL. TMPDIR may be NULL. HOST_NAME and DIRS
 * are borrowed, and must stay valid even after receiver_free, since the worker may still run. */
struct receiver *receiver_new(struct loop *loop, struct sender to, uint32_t job,
                              const char *host_name, struct tmpdirs *dirs, const char *tmpdir);
void receiver_free(struct receiver *r); /* safe even while busy; removes no file */

void receiver_take(struct receiver *r, struct span steps);
size_t receiver_backlog(const struct receiver *r);
void receiver_stop(struct receiver *r); /* writes no more files */
bool receiver_is_busy(const struct receiver *r);

/* Call before each wait, once the job's ranks are gone and the receiver is not busy. True for as
 * long as results are on their way to the launcher. */
bool receiver_return_results(struct receiver *r);
/* Leaves the results on this host, since there is no time or no launcher for them. R may be NULL.
 */
void receiver_keep_results(struct receiver *r);

/* Returns the job's directory, or NULL if there is none. Do not call while the receiver is busy. */
const char *receiver_directory(const struct receiver *r);
