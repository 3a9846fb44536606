/* A queue of bytes that grows at the back and is consumed at the front. A zeroed buf is empty.
 * Integers are written big-endian; base/reader.h reads them back. */
#pragma once

#include <sys/types.h>

#include "base/alloc.h"
#include "base/span.h"

struct buf {
    char *ptr; /* the first byte not yet consumed */
    size_t len;
    char *memory;
    size_t capacity;
};

void buf_fini(struct buf *b); /* leaves B empty and usable */
struct span buf_span(const struct buf *b);
const char *buf_string(struct buf *b); /* NUL-terminated; valid until B next changes */

/* Returns room for COUNT more bytes at the back. The caller adds the number it used to LEN. */
char *buf_reserve(struct buf *b, size_t count);
void buf_consume(struct buf *b, size_t count);
void buf_clear(struct buf *b);

void buf_add(struct buf *b, struct span bytes);
void buf_puts(struct buf *b, const char *text);
void buf_printf(struct buf *b, const char *format, ...) PRINTF(2);
void buf_decimal(struct buf *b, uint64_t value);
void buf_hex(struct buf *b, struct span bytes);

void buf_u8(struct buf *b, unsigned value);
void buf_u16(struct buf *b, unsigned value);
void buf_u32(struct buf *b, uint32_t value);
void buf_u64(struct buf *b, uint64_t value);
void buf_bytes(struct buf *b, struct span bytes); /* a u32 length, then the bytes */
void buf_text(struct buf *b, const char *text);   /* as buf_bytes; NULL is written as "" */

/* One read(2) of up to MOST bytes onto the back, or one write(2) off the front. */
ssize_t buf_read(struct buf *b, int fd, size_t most);
ssize_t buf_write(struct buf *b, int fd);
