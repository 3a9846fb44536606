#include "base/buf.h"

#include <endian.h>
#include <sodium.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void buf_fini(struct buf *b)
{
    free(b->memory);
    *b = (struct buf){0};
}

struct span buf_span(const struct buf *b)
{
    return (struct span){b->ptr ? b->ptr : "", b->len};
}

const char *buf_string(struct buf *b)
{
    *buf_reserve(b, 1) = '\0';
    return b->ptr;
}

/* This is apart from buf_reserve so that the usual case, in which there is room, is inlined. */
static __attribute__((noinline)) void make_room(struct buf *b, size_t count)
{
    size_t consumed = b->memory ? (size_t)(b->ptr - b->memory) : 0;

    if (consumed)
        memmove(b->memory, b->ptr, b->len);
    /* Also grow if the move above freed fewer bytes than it copied. Otherwise repeated moves could
     * take quadratic time. */
    if (!b->memory || b->len + count > b->capacity || consumed < b->len) {
        b->capacity = MAX(2 * b->len + count, MAX(b->capacity, 64));
        b->memory = xrealloc(b->memory, b->capacity);
    }
    b->ptr = b->memory;
}

char *buf_reserve(struct buf *b, size_t count)
{
    if (!b->memory || (size_t)(b->ptr - b->memory) + b->len + count > b->capacity)
        make_room(b, count);
    return b->ptr + b->len;
}

void buf_consume(struct buf *b, size_t count)
{
    b->len -= count;
    b->ptr = b->len ? b->ptr + count : b->memory;
}

void buf_clear(struct buf *b)
{
    buf_consume(b, b->len);
}

void buf_add(struct buf *b, struct span bytes)
{
    if (bytes.len) {
        memcpy(buf_reserve(b, bytes.len), bytes.ptr, bytes.len);
        b->len += bytes.len;
    }
}

void buf_puts(struct buf *b, const char *text)
{
    buf_add(b, span_of(text));
}

void buf_printf(struct buf *b, const char *format, ...)
{
    for (size_t room = 128;;) {
        va_list args;

        va_start(args, format);
        int length = vsnprintf(buf_reserve(b, room), room, format, args);
        va_end(args);
        if (length < 0)
            return;
        if ((size_t)length < room) {
            b->len += (size_t)length;
            return;
        }
        room = (size_t)length + 1;
    }
}

void buf_decimal(struct buf *b, uint64_t value)
{
    char digits[20];
    size_t at = sizeof digits;

    do
        digits[--at] = (char)('0' + value % 10);
    while (value /= 10);
    buf_add(b, (struct span){digits + at, sizeof digits - at});
}

void buf_hex(struct buf *b, struct span bytes)
{
    size_t size = 2 * bytes.len;

    sodium_bin2hex(buf_reserve(b, size + 1), size + 1, (const uint8_t *)bytes.ptr, bytes.len);
    b->len += size;
}

static inline void put_integer(struct buf *b, uint64_t value, size_t size)
{
    uint64_t bytes = htobe64(value << (64 - 8 * size));

    memcpy(buf_reserve(b, size), &bytes, size);
    b->len += size;
}

void buf_u8(struct buf *b, unsigned value)
{
    put_integer(b, value, 1);
}

void buf_u16(struct buf *b, unsigned value)
{
    put_integer(b, value, 2);
}

void buf_u32(struct buf *b, uint32_t value)
{
    put_integer(b, value, 4);
}

void buf_u64(struct buf *b, uint64_t value)
{
    put_integer(b, value, 8);
}

void buf_bytes(struct buf *b, struct span bytes)
{
    buf_u32(b, (uint32_t)bytes.len);
    buf_add(b, bytes);
}

void buf_text(struct buf *b, const char *text)
{
    buf_bytes(b, text ? span_of(text) : NO_BYTES);
}

ssize_t buf_read(struct buf *b, int fd, size_t most)
{
    ssize_t count = read(fd, buf_reserve(b, most), most);

    if (count > 0)
        b->len += (size_t)count;
    return count;
}

ssize_t buf_write(struct buf *b, int fd)
{
    ssize_t count = write(fd, b->ptr, b->len);

    if (count > 0)
        buf_consume(b, (size_t)count);
    return count;
}
