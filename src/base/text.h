/* Escapes untrusted text, so that a terminal, a JSON parser or a shell treats it only as text. */
#pragma once

#include "base/buf.h"

/* For a terminal: control characters and invalid UTF-8 become \xNN. */
void text_printable(struct buf *out, struct span text);
/* A JSON string, quotes included. Invalid UTF-8 becomes U+FFFD. */
void text_json(struct buf *out, struct span text);
/* Quotes TEXT as one word for a POSIX shell. */
void text_shell(struct buf *out, const char *text);
/* Whether WORD needs no quoting: it stays the same whether or not a shell of any kind reads it. */
bool text_is_plain(const char *word);

/* "s" unless COUNT is 1. */
const char *plural(uint64_t count);
