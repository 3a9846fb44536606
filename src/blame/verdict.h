/* The *verdict*: the sentence that tells the user why an attempt failed, and the last words that
 * are shown before it. */
#pragma once

#include "blame/blame.h"

/* Its status is 0 for a success. */
struct error verdict_of(const struct blame *b);
/* Adds the last words that the user would otherwise have to search the output for. */
void verdict_add_last_words(const struct blame *b, struct buf *out);
/* Adds the culprit's last words, even if they are in plain view. */
void verdict_add_culprits_words(const struct blame *b, struct buf *out);
