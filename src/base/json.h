/* Writes JSON into a buffer, adding the commas between values. KEY is NULL for an element of an
 * array and for the outermost value. */
#pragma once

#include "base/strv.h"

void json_open(struct buf *out, const char *key, char bracket);
void json_close(struct buf *out, char bracket);

/* A NULL VALUE writes null. */
void json_string(struct buf *out, const char *key, const char *value);
void json_strings(struct buf *out, const char *key, const struct strv *values);
void json_integer(struct buf *out, const char *key, int64_t value);
void json_seconds(struct buf *out, const char *key, uint64_t microseconds);
void json_bool(struct buf *out, const char *key, bool value);
/* Adds members or elements that are JSON already, if there are any. */
void json_encoded(struct buf *out, struct span json);
