/* The end of each rank's stderr, kept until its world ends in case the rank fails. */
#pragma once

#include "base/table.h"
#include "job/death.h"

/* Times are the loop's. */
struct last_words {
    struct buf tail;
    uint64_t written_ms;
    bool has_error;
    uint64_t error_ms; /* when the latest run of text that reads as an error began */
};

/* BY_RANK has an entry only for the ranks that have written. */
void last_words_add(struct table *by_rank, uint32_t rank, struct span text, uint64_t now);
const struct last_words *last_words_of(const struct table *by_rank, uint32_t rank); /* or NULL */
void last_words_fini(struct table *by_rank);
