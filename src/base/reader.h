/* Decodes the bytes of a message, with bounds checks. A failure is sticky: after a short read,
 * every read yields zero. So a decoder reads all its fields, checks for failure once at the end,
 * and acts on nothing before that check. */
#pragma once

#include "base/span.h"

struct reader {
    struct span rest;
    bool failed;
};

struct reader reader_of(struct span bytes);
bool reader_done(const struct reader *r); /* nothing failed and nothing is left */
bool reader_more(const struct reader *r); /* nothing failed and something is left */
void reader_require(struct reader *r, bool condition);

uint8_t reader_u8(struct reader *r);
uint16_t reader_u16(struct reader *r);
uint32_t reader_u32(struct reader *r);
uint64_t reader_u64(struct reader *r);
/* Reads a u32 count of items that take at least LEAST bytes each. Fails if too few bytes remain for
 * that many items. */
uint32_t reader_count(struct reader *r, size_t least);

struct span reader_take(struct reader *r, size_t count);
struct span reader_rest(struct reader *r);
struct span reader_bytes(struct reader *r); /* what buf_bytes wrote */
char *reader_text(struct reader *r);     /* as reader_bytes, but a string that the caller frees */
char *reader_optional(struct reader *r); /* as reader_text, but NULL for an empty string */
void reader_copy(struct reader *r, void *out, size_t count);
