/* What went wrong, and what to try. An error is filled in where the cause is known, travels up the
 * tree if it must, and is printed once. */
#pragma once

#include "base/buf.h"
#include "base/reader.h"
#include "base/status.h"

struct error {
    uint8_t status;   /* muster's exit status */
    char cause[1024]; /* one sentence, with the host in it */
    char hint[400];   /* empty if we have no advice */
};

/* Starts E afresh, with STATUS_MUSTER. The arguments may point into E. Both return false, for the
 * caller to return in turn. */
bool fail(struct error *e, const char *format, ...) PRINTF(2);
bool hint(struct error *e, const char *format, ...) PRINTF(2);
/* Puts a place before the cause, such as "hosts.txt:3: ", and keeps the rest. */
bool fail_at(struct error *e, const char *format, ...) PRINTF(2);

void error_encode(const struct error *e, struct buf *out);
void error_decode(struct error *e, struct reader *r);
void error_format(const struct error *e, struct buf *out); /* the lines for the user */
int error_print(const struct error *e);                    /* to stderr; returns the status */

/* As strerror, but names the limit behind an error that has one. Valid until the next call. */
const char *explain(int errnum);
/* "SIGSEGV". Valid until the next call. */
const char *signal_name(int number);
/* "exited with status 3" or "was killed by SIGSEGV (Segmentation fault)"; valid likewise. */
const char *describe_wait_status(int status);
