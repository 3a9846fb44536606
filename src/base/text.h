/* Other people's text, written so that it stays text wherever it goes. */
#pragma once

#include "base/buf.h"

/* For a terminal: control characters and invalid UTF-8 become \xNN. */
void text_printable(struct buf *out, struct span text);
/* A JSON string, quotes included. Invalid UTF-8 becomes U+FFFD. */
void text_json(struct buf *out, struct span text);
/* One word for a POSIX shell. */
void text_shell(struct buf *out, const char *text);
/* Whether the word means the same to every shell, and to none. */
bool text_is_plain(const char *word);

/* "s" unless COUNT is 1. */
const char *plural(uint64_t count);
