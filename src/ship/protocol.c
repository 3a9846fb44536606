#include "ship/protocol.h"

#include <sodium.h>

void ship_step_encode(const struct ship_step *step, struct buf *out)
{
    buf_u8(out, step->kind);
    buf_u64(out, step->number);
    buf_bytes(out, step->bytes);
    buf_bytes(out, step->target);
    buf_u16(out, step->mode);
    buf_u32(out, step->seconds);
    buf_u32(out, step->nanoseconds);
}

bool ship_path_is_plain(struct span path)
{
    bool plain = path.len > 0 && !span_has(path, '\0') && path.ptr[path.len - 1] != '/';

    while (plain && path.len) {
        struct span part = span_cut(&path, '/');

        plain = part.len > 0 && (part.ptr[0] != '.' || !span_among(part, ". .."));
    }
    return plain;
}

struct ship_step ship_step_decode(struct reader *r)
{
    struct ship_step step;

    step.kind = reader_u8(r);
    step.number = reader_u64(r);
    step.bytes = reader_bytes(r);
    step.target = reader_bytes(r);
    step.mode = reader_u16(r);
    step.seconds = reader_u32(r);
    step.nanoseconds = reader_u32(r);
    reader_require(r, step.kind <= SHIP_END &&
                          (step.kind >= SHIP_DATA || ship_path_is_plain(step.bytes)) &&
                          (step.kind != SHIP_HARD_LINK || ship_path_is_plain(step.target)));
    return step;
}

void ship_terms_fini(struct ship_terms *t)
{
    free(t->cache);
    strv_fini(&t->fetch);
    *t = (struct ship_terms){0};
}

void ship_terms_encode(const struct ship_terms *t, struct buf *out)
{
    buf_add(out, BYTES_OF(t->key));
    buf_u64(out, t->bytes);
    buf_text(out, t->cache);
    buf_u64(out, t->cache_bytes);
    buf_u64(out, t->project);
    strv_encode(&t->fetch, out);
}

bool ship_terms_decode(struct ship_terms *t, struct reader *r)
{
    reader_copy(r, t->key, sizeof t->key);
    t->bytes = reader_u64(r);
    t->cache = reader_optional(r);
    t->cache_bytes = reader_u64(r);
    t->project = reader_u64(r);
    strv_decode(&t->fetch, r);
    return reader_done(r);
}

uint64_t ship_hash(struct span bytes)
{
    static const uint8_t key[crypto_shorthash_siphash24_KEYBYTES];
    uint64_t hash;

    crypto_shorthash_siphash24((uint8_t *)&hash, (const uint8_t *)bytes.ptr, bytes.len, key);
    return hash;
}
