#include "boot/agent/contact.h"

#include <sodium.h>

#include "base/version.h"

void contact_fini(struct contact *c)
{
    addresses_fini(&c->addresses);
    free(c->key_path);
}

void contact_words(const struct contact *c, struct strv *words)
{
    struct buf bytes = {0}, word = {0};

    buf_add(&bytes, BYTES_OF(c->hello.job));
    buf_u64(&bytes, c->hello.ticket);
    buf_add(&bytes, BYTES_OF(c->parent_key));
    addresses_encode(&c->addresses, &bytes);
    buf_u16(&bytes, c->port);
    buf_u32(&bytes, c->patience_ms);
    buf_text(&bytes, c->key_path);
    buf_u8(&bytes, c->kind);
    if (c->kind == CONTACT_CONFIRM)
        buf_add(&bytes, BYTES_OF(c->hello.claimed));
    buf_puts(&word, "--parent=");
    buf_hex(&word, buf_span(&bytes));

    strv_add(words, "--as=daemon");
    strv_add_take(words, xformat("--build=%s", muster_build));
    strv_add(words, buf_string(&word));
    buf_fini(&bytes);
    buf_fini(&word);
}

bool contact_parse(struct contact *c, const char *hex)
{
    struct span text = span_of(hex);
    char *bytes = xcalloc(text.len / 2, 1);
    struct reader r = reader_of((struct span){bytes, text.len / 2});

    reader_require(&r, hex_decode(text, bytes, text.len / 2));
    reader_copy(&r, c->hello.job, sizeof c->hello.job);
    c->hello.ticket = reader_u64(&r);
    reader_copy(&r, &c->parent_key, sizeof c->parent_key);
    addresses_decode(&c->addresses, &r);
    c->port = reader_u16(&r);
    c->patience_ms = reader_u32(&r);
    c->key_path = reader_optional(&r);
    c->kind = reader_u8(&r);
    reader_require(&r, c->kind <= CONTACT_CONFIRM);
    if (c->kind == CONTACT_CONFIRM)
        reader_copy(&r, &c->hello.claimed, sizeof c->hello.claimed);
    free(bytes);
    return reader_done(&r);
}

uint64_t contact_ticket_for(uint64_t ticket, const char *step_host)
{
    struct key hash;
    struct reader r = reader_of(BYTES_OF(hash));

    crypto_hash_sha256(hash.bytes, (const uint8_t *)step_host, span_of(step_host).len);
    return ticket ^ reader_u64(&r);
}
