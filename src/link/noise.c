#include "link/noise.h"

#include <sodium.h>
#include <string.h>

#include "link/cipher.h"

enum { HELLO_SIZE = 32, HANDSHAKE_SIZE = KEY_SIZE + 1 + CIPHER_TAG_SIZE };

enum answer { ACCEPTED, OTHER_PROTOCOL, NOT_EXPECTED, OTHER_KEY };

enum stage {
    SEND_HELLO,
    AWAIT_ANSWER,
    AWAIT_HELLO,
    AWAIT_FIRST_FRAME,
    TRANSPORT,
};

struct noise {
    struct codec codec;
    enum stage stage;
    struct noise_hello hello;
    noise_key_finder *find;
    void *find_ctx;
    enum noise_mode shared_mode;
    const struct key *shared_key;

    bool peer_is_fast;
    struct key psk, chain, hash;
    struct key_pair ephemeral;
    struct cipher send, receive;
};

/* Finishes, and wipes, an HMAC that has its key. */
static void hmac(crypto_auth_hmacsha256_state *state, struct span first, struct span second,
                 struct key *out)
{
    crypto_auth_hmacsha256_update(state, (const uint8_t *)first.ptr, first.len);
    crypto_auth_hmacsha256_update(state, (const uint8_t *)second.ptr, second.len);
    crypto_auth_hmacsha256_final(state, out->bytes);
}

static void hkdf(const struct key *chain, struct span input, struct key *const *out, uint8_t count)
{
    crypto_auth_hmacsha256_state state, keyed;
    struct key inner;

    crypto_auth_hmacsha256_init(&state, chain->bytes, KEY_SIZE);
    hmac(&state, input, NO_BYTES, &inner);
    crypto_auth_hmacsha256_init(&keyed, inner.bytes, KEY_SIZE);
    for (uint8_t i = 1; i <= count; i++) {
        state = keyed;
        hmac(&state, i > 1 ? BYTES_OF(*out[i - 2]) : NO_BYTES, BYTES_OF(i), out[i - 1]);
    }
    key_wipe(&inner);
    sodium_memzero(&keyed, sizeof keyed);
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
    uint8_t payload[1 + CIPHER_TAG_SIZE];

    key_pair_generate(&n->ephemeral);
    mix_ephemeral(n, &n->ephemeral.public);

    bool valid = !theirs || mix_agreement(n, theirs);
    uint8_t fast = cipher_has_fast_bulk();
    cipher_seal(&n->send, BYTES_OF(n->hash), BYTES_OF(fast), payload);
    mix_hash(n, BYTES_OF(payload));
    record_add(out, BYTES_OF(n->ephemeral.public), BYTES_OF(payload));
    return valid;
}

static bool read_message(struct noise *n, struct reader *r, struct key *theirs)
{
    uint8_t sealed[1 + CIPHER_TAG_SIZE], payload[sizeof sealed];

    reader_require(r, reader_u16(r) == HANDSHAKE_SIZE);
    reader_copy(r, theirs, sizeof *theirs);
    reader_copy(r, sealed, sizeof sealed);
    memcpy(payload, sealed, sizeof payload);
    mix_ephemeral(n, theirs);
    if (r->failed || (n->stage == AWAIT_ANSWER && !mix_agreement(n, theirs)) ||
        !cipher_open(&n->send, BYTES_OF(n->hash), &BYTES_OF(payload)))
        return false;
    mix_hash(n, BYTES_OF(sealed));
    n->peer_is_fast = payload[0] == 1;
    return true;
}

static void split(struct noise *n, struct cipher *from_caller, struct cipher *from_answerer)
{
    hkdf(&n->chain, NO_BYTES,
         (struct key *[]){&from_caller->key, &from_answerer->key, &from_caller->bulk_key,
                          &from_answerer->bulk_key},
         4);
    from_caller->has_bulk = from_answerer->has_bulk = n->peer_is_fast && cipher_has_fast_bulk();
    from_caller->nonce = from_answerer->nonce = 0;
    key_wipe(&n->chain);
    n->stage = AWAIT_FIRST_FRAME;
    n->codec.ready = n->codec.plausible = true;
}

static size_t hello_size(const struct noise_hello *hello)
{
    return hello->mode == MODE_AGENT_CLAIMED ? HELLO_SIZE + KEY_SIZE : HELLO_SIZE;
}

static void send_hello(struct noise *n, struct buf *out)
{
    size_t size = hello_size(&n->hello);

    buf_puts(out, "muster");
    buf_u8(out, NOISE_PROTOCOL);
    buf_u8(out, n->hello.mode);
    buf_add(out, BYTES_OF(n->hello.job));
    buf_u64(out, n->hello.ticket);
    buf_add(out, (struct span){(const char *)&n->hello.claimed, size - HELLO_SIZE});
    begin(n, (struct span){out->ptr + out->len - size, size});
    write_message(n, NULL, out);
    n->stage = AWAIT_ANSWER;
}

static enum codec_result broken(struct error *err, const char *why)
{
    fail(err, "%s", why);
    return CODEC_BROKEN;
}

static enum codec_result refused(enum answer answer_code, unsigned protocol, struct error *err)
{
    if (answer_code == NOT_EXPECTED)
        return broken(err, "the muster there does not expect this call");
    if (answer_code == OTHER_PROTOCOL) {
        fail(err, "that muster speaks protocol %u, and this one %d", protocol, NOISE_PROTOCOL);
        hint(err, "use the same muster file on every host");
    } else {
        fail(err, "the handshake failed; the likely cause is a different key");
        hint(err, "give every host the same --key file, or MUSTER_SECRET");
    }
    return CODEC_REFUSED;
}

static enum codec_result refuse(enum answer answer_code, unsigned protocol, struct buf *out,
                                struct error *err)
{
    buf_u8(out, NOISE_PROTOCOL);
    buf_u8(out, answer_code);
    return refused(answer_code, protocol, err);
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
    n->hello.mode = reader_u8(&r);
    if (in->len < hello_size(&n->hello) + 2 + HANDSHAKE_SIZE)
        return CODEC_MORE;
    reader_copy(&r, n->hello.job, sizeof n->hello.job);
    n->hello.ticket = reader_u64(&r);
    reader_copy(&r, &n->hello.claimed, hello_size(&n->hello) - HELLO_SIZE);

    enum noise_lookup lookup = n->find(n->find_ctx, &n->hello, &n->psk);
    if (lookup == LOOKUP_UNKNOWN)
        return refuse(NOT_EXPECTED, protocol, out, err);
    if (lookup == LOOKUP_LATER) {
        n->codec.plausible = true;
        return r.rest.len > 2 + HANDSHAKE_SIZE ? broken(err, "the peer spoke out of turn")
                                               : CODEC_MORE;
    }

    begin(n, (struct span){in->ptr, hello_size(&n->hello)});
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
    unsigned protocol = reader_u8(&r), answer_code = reader_u8(&r);
    struct key theirs;

    if (r.failed)
        return CODEC_MORE;
    if (answer_code > OTHER_KEY || (protocol == NOISE_PROTOCOL) == (answer_code == OTHER_PROTOCOL))
        return broken(err, "what answers there is not a muster that takes keys");
    if (answer_code != ACCEPTED)
        return refused(answer_code, protocol, err);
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
    result = record_take(in, cipher_sealed_size(&n->receive, most), frame, err);
    if (result != CODEC_FRAME)
        return result;
    if (!cipher_open(&n->receive, NO_BYTES, frame))
        return broken(err, "a frame failed authentication: it was altered on the way");
    n->stage = TRANSPORT;
    return CODEC_FRAME;
}

static void noise_seal(struct codec *c, struct span head, struct span body, struct buf *out)
{
    struct noise *n = (struct noise *)c;
    size_t length = head.len + body.len, sealed = cipher_sealed_size(&n->send, length);
    char *text = buf_reserve(out, 2 + sealed) + 2;

    buf_u16(out, (unsigned)sealed);
    if (head.len) { /* the cipher takes its text in one piece */
        memcpy(mempcpy(text, head.ptr, head.len), body.ptr, body.len);
        body = (struct span){text, length};
    }
    cipher_seal(&n->send, NO_BYTES, body, text);
    out->len += sealed;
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
