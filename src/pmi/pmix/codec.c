#include "pmi/pmix/codec.h"

/* The size of an element, by PMIx's type number, for the types whose size is fixed. */
static const uint8_t fixed_sizes[] = {
    [1] = 1,  [2] = 1,  [7] = 1,  [12] = 1, [30] = 1, [32] = 1,  [33] = 1, [34] = 1,
    [37] = 1, [43] = 1, [8] = 2,  [13] = 2, [36] = 2, [9] = 4,   [14] = 4, [20] = 4,
    [35] = 4, [40] = 4, [10] = 8, [15] = 8, [19] = 8, [18] = 16,
};

static size_t fixed_size(unsigned type)
{
    return type < LENGTH(fixed_sizes) ? fixed_sizes[type] : 0;
}

struct reader *v21_item(struct reader *r)
{
    reader_require(r, reader_u32(r) == 1);
    return r;
}

static uint64_t fixed_number(struct reader *r, unsigned type)
{
    struct span bytes = reader_take(r, fixed_size(type));
    uint64_t value = 0;

    reader_require(r, bytes.len > 0);
    for (size_t i = 0; i < bytes.len; i++)
        value = value << 8 | (uint8_t)bytes.ptr[i];
    return value;
}

uint64_t v21_number(struct reader *r)
{
    return fixed_number(r, reader_u16(r));
}

uint32_t v21_list(struct reader *r)
{
    uint64_t length = v21_number(v21_item(r));

    if (length)
        reader_require(r, reader_count(r, 1) == length);
    return r->failed ? 0 : (uint32_t)length;
}

struct span v21_string(struct reader *r)
{
    struct span text = reader_bytes(r);

    return span_cut(&text, '\0');
}

struct span v21_bytes(struct reader *r)
{
    return reader_take(r, v21_number(r));
}

static void skip(struct reader *r, unsigned type, unsigned depth);

static void skip_array(struct reader *r, unsigned depth)
{
    unsigned type = reader_u16(r);
    uint64_t count = v21_number(r);

    /* Elements of the undefined type take no room, however many they claim to be. */
    for (; type && count && !r->failed; count--)
        skip(r, type, depth);
}

static void skip(struct reader *r, unsigned type, unsigned depth)
{
    reader_require(r, depth <= 3 * V21_DEPTH_MAX); /* each nested array takes three levels */
    if (r->failed || type == 0)
        return;
    switch (type) {
    case V21_SIZE:
    case V21_PID:
    case V21_INT:
    case V21_UINT:
        v21_number(r);
        break;
    case V21_STRING:
    case V21_FLOAT:
    case V21_DOUBLE:
        v21_string(r);
        break;
    case V21_BUFFER:
        reader_u8(r);
        v21_bytes(r);
        break;
    case V21_BYTES:
    case V21_COMPRESSED:
        v21_bytes(r);
        break;
    case V21_PROC:
        v21_string(r);
        reader_u32(r);
        break;
    case V21_VALUE:
        skip(r, reader_u16(r), depth + 1);
        break;
    case V21_PDATA:
        skip(r, V21_PROC, depth);
        skip(r, V21_KVAL, depth);
        break;
    case V21_KVAL:
    case V21_INFO:
        v21_string(r);
        reader_take(r, type == V21_INFO ? 4 : 0);
        skip(r, V21_VALUE, depth + 1);
        break;
    case V21_ARRAY:
        skip_array(r, depth + 1);
        break;
    default:
        fixed_number(r, type);
    }
}

struct v21_info v21_info(struct reader *r)
{
    struct v21_info info = {.key = v21_string(r)};

    reader_u32(r); /* flags */
    info.value = r->rest;
    skip(r, V21_VALUE, 0);
    info.value.len -= r->rest.len;
    return info;
}

struct span v21_infos(struct reader *r)
{
    uint32_t count = v21_list(r);
    struct span infos = r->rest;

    while (count-- && !r->failed)
        v21_info(r);
    infos.len -= r->rest.len;
    return infos;
}

bool v21_find(struct span infos, const char *key, struct span *value)
{
    for (struct reader r = reader_of(infos); reader_more(&r);) {
        struct v21_info info = v21_info(&r);

        if (span_is(info.key, key)) {
            *value = info.value;
            return true;
        }
    }
    return false;
}

bool v21_flag(struct span infos, const char *key)
{
    struct span value;

    /* A flag is set by its presence, unless its value is the bool false. */
    return v21_find(infos, key, &value) && !span_equal(value, SPAN("\0\1\0"));
}

uint64_t v21_value_number(struct span value)
{
    struct reader r = reader_of(value);
    unsigned type = reader_u16(&r);

    return fixed_size(type) ? fixed_number(&r, type) : v21_number(&r);
}

struct span v21_value_string(struct span value)
{
    struct reader r = reader_of(value);

    reader_require(&r, reader_u16(&r) == V21_STRING);
    return v21_string(&r);
}

struct buf *v21_add_item(struct buf *out)
{
    buf_u32(out, 1);
    return out;
}

void v21_add_size(struct buf *out, uint64_t size)
{
    buf_u16(out, V21_UINT64);
    buf_u64(out, size);
}

void v21_add_list(struct buf *out, uint32_t count)
{
    v21_add_size(v21_add_item(out), count);
    if (count)
        buf_u32(out, count);
}

void v21_add_string(struct buf *out, struct span text)
{
    buf_u32(out, (uint32_t)text.len + 1);
    buf_add(out, text);
    buf_u8(out, 0);
}

void v21_add_bytes(struct buf *out, struct span bytes)
{
    v21_add_size(out, bytes.len);
    buf_add(out, bytes);
}

void v21_add_proc(struct buf *out, const char *world, uint32_t rank)
{
    v21_add_string(out, span_of(world));
    buf_u32(out, rank);
}

struct buf *v21_add_kval(struct buf *out, const char *key, enum v21_type type)
{
    v21_add_string(v21_add_item(out), span_of(key));
    buf_u16(out, type);
    return out;
}

struct buf *v21_add_info(struct buf *out, const char *key, enum v21_type type)
{
    v21_add_string(out, span_of(key));
    buf_u32(out, 0);
    buf_u16(out, type);
    return out;
}
