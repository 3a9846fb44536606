#include "base/reader.h"

#include <endian.h>
#include <string.h>

struct reader reader_of(struct span bytes)
{
    return (struct reader){.rest = bytes};
}

bool reader_done(const struct reader *r)
{
    return !r->failed && r->rest.len == 0;
}

bool reader_more(const struct reader *r)
{
    return !r->failed && r->rest.len > 0;
}

void reader_require(struct reader *r, bool condition)
{
    if (!condition)
        r->failed = true;
}

struct span reader_take(struct reader *r, size_t count)
{
    reader_require(r, count <= r->rest.len);
    return r->failed ? NO_BYTES : span_take(&r->rest, count);
}

static inline uint64_t get_integer(struct reader *r, size_t size)
{
    uint64_t bytes = 0;

    reader_require(r, size <= r->rest.len);
    if (r->failed)
        return 0;
    memcpy(&bytes, r->rest.ptr, size);
    r->rest.ptr += size;
    r->rest.len -= size;
    return be64toh(bytes) >> (64 - 8 * size);
}

uint8_t reader_u8(struct reader *r)
{
    return (uint8_t)get_integer(r, 1);
}

uint16_t reader_u16(struct reader *r)
{
    return (uint16_t)get_integer(r, 2);
}

uint32_t reader_u32(struct reader *r)
{
    return (uint32_t)get_integer(r, 4);
}

uint64_t reader_u64(struct reader *r)
{
    return get_integer(r, 8);
}

uint32_t reader_count(struct reader *r, size_t least)
{
    uint32_t count = reader_u32(r);

    reader_require(r, count <= r->rest.len / least);
    return r->failed ? 0 : count;
}

struct span reader_rest(struct reader *r)
{
    return reader_take(r, r->rest.len);
}

struct span reader_bytes(struct reader *r)
{
    return reader_take(r, reader_u32(r));
}

char *reader_text(struct reader *r)
{
    return span_dup(reader_bytes(r));
}

void reader_copy(struct reader *r, void *out, size_t count)
{
    struct span bytes = reader_take(r, count);

    if (bytes.len)
        memcpy(out, bytes.ptr, count);
    else
        memset(out, 0, count);
}

char *reader_optional(struct reader *r)
{
    struct span bytes = reader_bytes(r);

    return bytes.len ? span_dup(bytes) : NULL;
}
