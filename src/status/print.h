/* Turns a survey into the answer to --status. */
#pragma once

#include "status/collect.h"

/* Each adds one sentence, with no newline. The sentence may hold a rank's own text, unescaped. */
void diagnosis_line(const struct survey *s, struct buf *out); /* what the job waits for */
/* The same, but from the ranks' stacks where those say more. Returns whether they did. */
bool diagnosis_verdict(const struct survey *s, struct buf *out);

void diagnosis_text(const struct survey *s, struct buf *out);
void diagnosis_json(const struct survey *s, struct buf *out);
