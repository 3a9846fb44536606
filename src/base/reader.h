/* The one reader of wire bytes. Its failure sticks: after a short read every read yields zero, so
 * a decoder is a list of fields and one verdict, and acts on nothing before that verdict. */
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
/* A u32 count of things that take at least LEAST bytes each; fails if they cannot all follow. */
uint32_t reader_count(struct reader *r, size_t least);

struct span reader_take(struct reader *r, size_t count);
struct span reader_rest(struct reader *r);
struct span reader_bytes(struct reader *r); /* what buf_bytes wrote */
char *reader_text(struct reader *r);        /* the same, as a string that the caller frees */
char *reader_optional(struct reader *r);    /* the same, but NULL if it is empty */
void reader_copy(struct reader *r, void *out, size_t count);
