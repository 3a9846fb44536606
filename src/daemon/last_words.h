/* The end of each rank's stderr and stdout, kept until its world ends in case the rank fails. */
#pragma once

#include "base/buf.h"
#include "base/table.h"

#define TRACEBACK_START "Traceback (most recent call last)"

/* Times are the loop's. */
struct last_words {
    struct buf stderr_tail, stdout_tail;
    uint64_t stderr_ms, stdout_ms; /* of the last write to each */
    bool has_error;                /* on stderr */
    uint64_t error_ms;             /* when the latest run of text that reads as an error began */
};

/* BY_RANK has an entry only for the ranks that have written. */
void last_words_add_stderr(struct table *by_rank, uint32_t rank, struct span text, uint64_t now);
void last_words_add_stdout(struct table *by_rank, uint32_t rank, struct span text, uint64_t now);
const struct last_words *last_words_of(const struct table *by_rank, uint32_t rank); /* or NULL */
void last_words_fini(struct table *by_rank);
