/* Errors for the user: what went wrong, and what to try. An error is filled in where the cause is
 * known, is sent up the tree to the launcher if need be, and is printed once. */
#pragma once

#include "base/buf.h"
#include "base/reader.h"
#include "base/status.h"

struct error {
    uint8_t status;   /* muster's exit status */
    char cause[1024]; /* one sentence, which names the host concerned */
    char hint[400];   /* empty if we have no advice */
};

/* fail() resets E to the given cause, no hint, and STATUS_MUSTER; its arguments may point into E.
 * hint() then adds advice. Both return false, so that a caller can write `return fail(...)`. */
bool fail(struct error *e, const char *format, ...) PRINTF(2);
bool hint(struct error *e, const char *format, ...) PRINTF(2);
/* Prefixes E's cause with a location, such as "hosts.txt:3: ". Returns false. */
bool fail_at(struct error *e, const char *format, ...) PRINTF(2);

struct error *error_dup(const struct error *e); /* the caller frees it */
void error_encode(const struct error *e, struct buf *out);
void error_decode(struct error *e, struct reader *r);
void error_format(const struct error *e, struct buf *out); /* appends the lines that users see */
int error_print(const struct error *e);                    /* to stderr; returns the status */

/* As strerror, but names the limit behind an error that has one. Valid until the next call. */
const char *explain(int errnum);
/* "SIGSEGV". Valid until the next call. */
const char *signal_name(int number);
/* "exited with status 3" or "was killed by SIGSEGV (Segmentation fault)". Valid until the next
 * call. */
const char *describe_wait_status(int status);
