/* A host's side of shipping: writes the files into the job's temporary directory, on a worker
 * thread. */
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
void receiver_stop(struct receiver *r); /* drops the queued steps, and any that come later */
bool receiver_is_busy(const struct receiver *r);

/* Returns the job's directory, or NULL if there is none. Do not call while the receiver is busy. */
const char *receiver_directory(const struct receiver *r);
