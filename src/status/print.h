/* Turns a survey into words: one line that says what the job waits for, and its ranks in groups. */
#pragma once

#include "status/collect.h"

void diagnosis_line(const struct survey *s, struct buf *out);
void diagnosis_text(const struct survey *s, struct buf *out);
void diagnosis_json(const struct survey *s, struct buf *out);

/* Parts of the text, for a survey with stacks. The first adds no newline, and nothing if no stack
 * was had: "3 ranks in MPI_Barrier at app.c:41, 1 in MPI_Recv at app.c:37". */
void diagnosis_places(const struct survey *s, struct buf *out);
void diagnosis_stacks(const struct survey *s, struct buf *out);
