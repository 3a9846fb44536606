#include "link/noise.h"

#include <endian.h>
#include <sodium.h>
#include <string.h>

enum {
    TAG_SIZE = 16,
    HELLO_SIZE = 32,
    HANDSHAKE_SIZE = KEY_SIZE + 1 + TAG_SIZE,
    BULK_SIZE = 4096,     /* frames from this size on may use AES */
    BULK_EPOCH_BITS = 16, /* one AES key serves this many frames, at most 4 GiB */
};

enum verdict { ACCEPTED, OTHER_PROTOCOL, NOT_EXPECTED, OTHER_KEY };

enum stage {
    SEND_HELLO,
    AWAIT_ANSWER,
    AWAIT_HELLO,
    AWAIT_FIRST_FRAME,
    TRANSPORT,
};

struct cipher {
    struct key key;
    uint64_t nonce;
    bool has_bulk;
    struct key bulk_root;
    uint64_t bulk_epoch; /* of BULK, plus one */
    crypto_aead_aes256gcm_state bulk;
};

struct noise {
    struct codec codec;
    enum stage stage;
    struct noise_hello hello;
    noise_key_finder *find;
    void *find_ctx;
    enum noise_mode shared_mode;
    const struct key *shared_key;

    bool peer_has_aes;
    struct key psk, chain, hash;
    struct key_pair ephemeral;
    struct cipher send, receive;
};

static void hmac(const struct key *key, struct span first, struct span second, struct key *out)
{
    crypto_auth_hmacsha256_state state;

    crypto_auth_hmacsha256_init(&state, key->bytes, KEY_SIZE);
    crypto_auth_hmacsha256_update(&state, (const uint8_t *)first.ptr, first.len);
    crypto_auth_hmacsha256_update(&state, (const uint8_t *)second.ptr, second.len);
    crypto_auth_hmacsha256_final(&state, out->bytes);
}

static void hkdf(const struct key *chain, struct span input, struct key *const *out, uint8_t count)
{
    struct key inner;

    hmac(chain, input, NO_BYTES, &inner);
    for (uint8_t i = 1; i <= count; i++)
        hmac(&inner, i > 1 ? BYTES_OF(*out[i - 2]) : NO_BYTES, BYTES_OF(i), out[i - 1]);
    key_wipe(&inner);
}

static void mix_hash(struct noise *n, struct span data)
{
    crypto_hash_sha256_state state;

    crypto_hash_sha256_init(&state);
    crypto_hash_sha256_update(&state, n->hash.bytes, KEY_SIZE);
    crypto_hash_sha256_update(&state, (const uint8_t *)data.ptr, data.len);
    crypto_hash_sha256_final(&state, n->hash.bytes);
}

/* During the handshake there is one cipher; it is kept in SEND. */
static void mix_key(struct noise *n, struct span input)
{
    hkdf(&n->chain, input, (struct key *[]){&n->chain, &n->send.key}, 2);
    n->send.nonce = 0;
}

static void begin(struct noise *n, struct span prologue)
{
    static const uint8_t name[] = "Noise_NNpsk0_25519_ChaChaPoly_SHA256";
    struct key mixed;

    crypto_hash_sha256(n->hash.bytes, name, sizeof name - 1);
    n->chain = n->hash;
    mix_hash(n, prologue);
    hkdf(&n->chain, BYTES_OF(n->psk), (struct key *[]){&n->chain, &mixed, &n->send.key}, 3);
    mix_hash(n, BYTES_OF(mixed));
    key_wipe(&n->psk);
}

static void next_nonce(struct cipher *c, uint8_t nonce[12])
{
    memset(nonce, 0, 4);
    for (size_t i = 0; i < 8; i++)
        nonce[4 + i] = (uint8_t)(c->nonce >> 8 * i);
    c->nonce++;
}

/* NULL unless the frame with this nonce and length is for AES. */
static const crypto_aead_aes256gcm_state *bulk_key(struct cipher *c, size_t length)
{
    uint64_t epoch = (c->nonce >> BULK_EPOCH_BITS) + 1, label = htobe64(epoch);
    struct key key;

    if (!c->has_bulk || length < BULK_SIZE)
        return NULL;
    if (c->bulk_epoch != epoch) {
        hmac(&c->bulk_root, BYTES_OF(label), NO_BYTES, &key);
        crypto_aead_aes256gcm_beforenm(&c->bulk, key.bytes);
        key_wipe(&key);
        c->bulk_epoch = epoch;
    }
    return &c->bulk;
}

/* Both work in place. The tag follows the LENGTH bytes of text. */
static void seal(struct cipher *c, struct span ad, uint8_t *text, size_t length)
{
    const crypto_aead_aes256gcm_state *aes = bulk_key(c, length);
    uint8_t nonce[12];

    next_nonce(c, nonce);
    if (aes)
        crypto_aead_aes256gcm_encrypt_afternm(text, NULL, text, length, NULL, 0, NULL, nonce, aes);
    else
        crypto_aead_chacha20poly1305_ietf_encrypt(text, NULL, text, length, (const uint8_t *)ad.ptr,
                                                  ad.len, NULL, nonce, c->key.bytes);
}

static bool unseal(struct cipher *c, struct span ad, uint8_t *text, size_t length)
{
    const crypto_aead_aes256gcm_state *aes = bulk_key(c, length);
    uint8_t nonce[12];

    next_nonce(c, nonce);
    if (aes)
        return crypto_aead_aes256gcm_decrypt_afternm(text, NULL, NULL, text, length + TAG_SIZE,
                                                     NULL, 0, nonce, aes) == 0;
    return crypto_aead_chacha20poly1305_ietf_decrypt(text, NULL, NULL, text, length + TAG_SIZE,
                                                     (const uint8_t *)ad.ptr, ad.len, nonce,
                                                     c->key.bytes) == 0;
}

static void mix_ephemeral(struct noise *n, const struct key *public)
{
    mix_hash(n, BYTES_OF(*public));
    mix_key(n, BYTES_OF(*public));
}

static bool mix_agreement(struct noise *n, const struct key *theirs)
{
    struct key shared;
    bool valid = key_agree(&n->ephemeral, theirs, &shared);

    mix_key(n, BYTES_OF(shared));
    key_wipe(&shared);
    key_wipe(&n->ephemeral.secret);
    return valid;
}

/* THEIRS is the peer's ephemeral key, if it has spoken. */
static bool write_message(struct noise *n, const struct key *theirs, struct buf *out)
{
    uint8_t payload[1 + TAG_SIZE];

    key_pair_generate(&n->ephemeral);
    payload[0] = (uint8_t)crypto_aead_aes256gcm_is_available();
    mix_ephemeral(n, &n->ephemeral.public);

    bool valid = !theirs || mix_agreement(n, theirs);
    seal(&n->send, BYTES_OF(n->hash), payload, 1);
    mix_hash(n, BYTES_OF(payload));
    record_add(out, BYTES_OF(n->ephemeral.public), BYTES_OF(payload));
    return valid;
}

static bool read_message(struct noise *n, struct reader *r, struct key *theirs)
{
    uint8_t sealed[1 + TAG_SIZE], payload[sizeof sealed];

    reader_require(r, reader_u16(r) == HANDSHAKE_SIZE);
    reader_copy(r, theirs, sizeof *theirs);
    reader_copy(r, sealed, sizeof sealed);
    memcpy(payload, sealed, sizeof payload);
    mix_ephemeral(n, theirs);
    if (r->failed || (n->stage == AWAIT_ANSWER && !mix_agreement(n, theirs)) ||
        !unseal(&n->send, BYTES_OF(n->hash), payload, 1))
        return false;
    mix_hash(n, BYTES_OF(sealed));
    n->peer_has_aes = payload[0] == 1;
    return true;
}

static void split(struct noise *n, struct cipher *from_caller, struct cipher *from_answerer)
{
    hkdf(&n->chain, NO_BYTES, (struct key *[]){&from_caller->key, &from_answerer->key}, 2);
    hkdf(&n->chain, SPAN("bulk"),
         (struct key *[]){&from_caller->bulk_root, &from_answerer->bulk_root}, 2);
    from_caller->has_bulk = from_answerer->has_bulk =
        n->peer_has_aes && crypto_aead_aes256gcm_is_available();
    from_caller->nonce = from_answerer->nonce = 0;
    key_wipe(&n->chain);
    n->stage = AWAIT_FIRST_FRAME;
    n->codec.ready = n->codec.plausible = true;
}

static void send_hello(struct noise *n, struct buf *out)
{
    buf_puts(out, "muster");
    buf_u8(out, NOISE_PROTOCOL);
    buf_u8(out, n->hello.mode);
    buf_add(out, BYTES_OF(n->hello.job));
    buf_u64(out, n->hello.ticket);
    begin(n, (struct span){out->ptr + out->len - HELLO_SIZE, HELLO_SIZE});
    write_message(n, NULL, out);
    n->stage = AWAIT_ANSWER;
}

static enum codec_result broken(struct error *err, const char *why)
{
    fail(err, "%s", why);
    return CODEC_BROKEN;
}

static enum codec_result refused(enum verdict verdict, unsigned protocol, struct error *err)
{
    if (verdict == NOT_EXPECTED)
        return broken(err, "the muster there does not expect this call");
    if (verdict == OTHER_PROTOCOL) {
        fail(err, "that muster speaks protocol %u, and this one %d", protocol, NOISE_PROTOCOL);
        hint(err, "use the same muster file on every host");
    } else {
        fail(err, "the handshake failed; the likely cause is a different key");
        hint(err, "give every host the same --key file, or MUSTER_SECRET");
    }
    return CODEC_REFUSED;
}

static enum codec_result refuse(enum verdict verdict, unsigned protocol, struct buf *out,
                                struct error *err)
{
    buf_u8(out, NOISE_PROTOCOL);
    buf_u8(out, verdict);
    return refused(verdict, protocol, err);
}

static enum codec_result take_hello(struct noise *n, struct buf *in, struct buf *out,
                                    struct error *err)
{
    struct reader r = reader_of(buf_span(in));
    struct span magic = reader_take(&r, 6);
    unsigned protocol = reader_u8(&r);
    struct key theirs;

    if (r.failed)
        return CODEC_MORE;
    if (!span_is(magic, "muster"))
        return broken(err, "the peer does not speak muster's protocol for keys");
    if (protocol != NOISE_PROTOCOL)
        return refuse(OTHER_PROTOCOL, protocol, out, err);
    if (in->len < HELLO_SIZE + 2 + HANDSHAKE_SIZE)
        return CODEC_MORE;
    n->hello.mode = reader_u8(&r);
    reader_copy(&r, n->hello.job, sizeof n->hello.job);
    n->hello.ticket = reader_u64(&r);

    enum noise_lookup lookup = n->find(n->find_ctx, &n->hello, &n->psk);
    if (lookup == LOOKUP_UNKNOWN)
        return refuse(NOT_EXPECTED, protocol, out, err);
    if (lookup == LOOKUP_LATER) {
        n->codec.plausible = true;
        return r.rest.len > 2 + HANDSHAKE_SIZE ? broken(err, "the peer spoke out of turn")
                                               : CODEC_MORE;
    }

    begin(n, (struct span){in->ptr, HELLO_SIZE});
    if (!read_message(n, &r, &theirs))
        return refuse(OTHER_KEY, protocol, out, err);
    buf_consume(in, in->len - r.rest.len);
    buf_u8(out, NOISE_PROTOCOL);
    buf_u8(out, ACCEPTED);
    if (!write_message(n, &theirs, out))
        return broken(err, "the peer sent an invalid public key");
    split(n, &n->receive, &n->send);
    return CODEC_MORE;
}

static enum codec_result take_answer(struct noise *n, struct buf *in, struct error *err)
{
    struct reader r = reader_of(buf_span(in));
    unsigned protocol = reader_u8(&r), verdict = reader_u8(&r);
    struct key theirs;

    if (r.failed)
        return CODEC_MORE;
    if (verdict > OTHER_KEY || (protocol == NOISE_PROTOCOL) == (verdict == OTHER_PROTOCOL))
        return broken(err, "what answers there is not a muster that takes keys");
    if (verdict != ACCEPTED)
        return refused(verdict, protocol, err);
    if (r.rest.len < 2 + HANDSHAKE_SIZE)
        return CODEC_MORE;
    if (!read_message(n, &r, &theirs))
        return broken(err, "what answers there does not hold the key");
    buf_consume(in, in->len - r.rest.len);
    split(n, &n->send, &n->receive);
    return CODEC_MORE;
}

static enum codec_result noise_open(struct codec *c, struct buf *in, struct buf *out,
                                    struct span *frame, struct error *err)
{
    struct noise *n = (struct noise *)c;
    enum codec_result result = CODEC_MORE;

    if (n->stage == SEND_HELLO)
        send_hello(n, out);
    if (n->stage == AWAIT_HELLO)
        result = take_hello(n, in, out, err);
    else if (n->stage == AWAIT_ANSWER)
        result = take_answer(n, in, err);
    if (!c->ready)
        return result;

    size_t most = n->stage == TRANSPORT ? FRAME_MAX : FIRST_FRAME_MAX;
    result = record_take(in, most + TAG_SIZE, frame, err);
    if (result != CODEC_FRAME)
        return result;
    if (frame->len < TAG_SIZE ||
        !unseal(&n->receive, NO_BYTES, (uint8_t *)frame->ptr, frame->len - TAG_SIZE))
        return broken(err, "a frame failed authentication: it was altered on the way");
    frame->len -= TAG_SIZE;
    n->stage = TRANSPORT;
    return CODEC_FRAME;
}

static void noise_seal(struct codec *c, struct span head, struct span body, struct buf *out)
{
    struct noise *n = (struct noise *)c;
    size_t length = head.len + body.len;
    char *text = buf_reserve(out, 2 + length + TAG_SIZE) + 2;

    buf_u16(out, (unsigned)length + TAG_SIZE);
    buf_add(out, head);
    buf_add(out, body);
    seal(&n->send, NO_BYTES, (uint8_t *)text, length);
    out->len += TAG_SIZE;
}

static void noise_free(struct codec *c)
{
    sodium_memzero(c, sizeof(struct noise));
    free(c);
}

static struct noise *noise_new(enum stage stage)
{
    struct noise *n = NEW(struct noise);

    n->codec = (struct codec){.open = noise_open, .seal = noise_seal, .free = noise_free};
    n->stage = stage;
    return n;
}

struct codec *noise_call(const struct noise_hello *hello, const struct key *key)
{
    struct noise *n = noise_new(SEND_HELLO);

    n->hello = *hello;
    n->psk = *key;
    return &n->codec;
}

struct codec *noise_answer(noise_key_finder *find, void *ctx)
{
    struct noise *n = noise_new(AWAIT_HELLO);

    n->find = find;
    n->find_ctx = ctx;
    return &n->codec;
}

static enum noise_lookup find_shared(void *ctx, const struct noise_hello *hello, struct key *key)
{
    const struct noise *n = ctx;

    *key = *n->shared_key;
    return hello->mode == n->shared_mode ? LOOKUP_FOUND : LOOKUP_UNKNOWN;
}

struct codec *noise_answer_shared(enum noise_mode mode, const struct key *key)
{
    struct noise *n = (struct noise *)noise_answer(find_shared, NULL);

    n->find_ctx = n;
    n->shared_mode = mode;
    n->shared_key = key;
    return &n->codec;
}

const struct noise_hello *noise_hello_of(const struct codec *c)
{
    return c->open == noise_open ? &((const struct noise *)c)->hello : NULL;
}
