/* Turns a survey into words: one line that says what the job waits for, and its ranks in groups. */
#pragma once

#include "status/collect.h"

void diagnosis_line(const struct survey *s, struct buf *out);
void diagnosis_text(const struct survey *s, struct buf *out);
void diagnosis_json(const struct survey *s, struct buf *out);
