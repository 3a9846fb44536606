#include "base/json.h"

#include <string.h>

#include "base/text.h"

static void start_value(struct buf *out, const char *key)
{
    if (out->len && out->ptr[out->len - 1] != '[' && out->ptr[out->len - 1] != '{')
        buf_add(out, SPAN(", "));
    if (key) {
        text_json(out, span_of(key));
        buf_add(out, SPAN(": "));
    }
}

void json_open(struct buf *out, const char *key, char bracket)
{
    start_value(out, key);
    buf_add(out, BYTES_OF(bracket));
}

void json_close(struct buf *out, char bracket)
{
    buf_add(out, BYTES_OF(bracket));
}

void json_string(struct buf *out, const char *key, const char *value)
{
    start_value(out, key);
    if (value)
        text_json(out, span_of(value));
    else
        buf_puts(out, "null");
}

void json_strings(struct buf *out, const char *key, const struct strv *values)
{
    json_open(out, key, '[');
    for (size_t i = 0; i < values->count; i++)
        json_string(out, NULL, values->v[i]);
    json_close(out, ']');
}

void json_integer(struct buf *out, const char *key, int64_t value)
{
    start_value(out, key);
    if (value < 0)
        buf_u8(out, '-');
    buf_decimal(out, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void json_seconds(struct buf *out, const char *key, uint64_t microseconds)
{
    start_value(out, key);
    buf_decimal(out, microseconds / 1000000);

    /* A leading 1 keeps the fraction's zeros, and then becomes the point. */
    size_t point = out->len;
    buf_decimal(out, 1000000 + microseconds % 1000000);
    out->ptr[point] = '.';
}

void json_bool(struct buf *out, const char *key, bool value)
{
    start_value(out, key);
    buf_puts(out, value ? "true" : "false");
}

void json_encoded(struct buf *out, struct span json)
{
    if (json.len)
        start_value(out, NULL);
    buf_add(out, json);
}
