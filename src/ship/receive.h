/* A host's side of shipping: it writes the files into a directory of the job's, on a worker. */
#pragma once

#include "base/loop.h"
#include "base/tmpdir.h"
#include "tree/message.h"

/* It answers with MSG_SHIPPED or MSG_FAIL. TMPDIR may be NULL. HOST_NAME and DIRS are borrowed for
 * good. */
struct receiver *receiver_new(struct loop *loop, struct sender to, uint32_t job,
                              const char *host_name, struct tmpdirs *dirs, const char *tmpdir);
void receiver_free(struct receiver *r); /* at any time; it removes no file */

void receiver_take(struct receiver *r, struct span steps);
size_t receiver_backlog(const struct receiver *r);
void receiver_stop(struct receiver *r); /* drops what is left, and what comes later */
bool receiver_is_busy(const struct receiver *r);

/* The job's directory, or NULL if there is none. Only for when it is not busy. */
const char *receiver_directory(const struct receiver *r);
