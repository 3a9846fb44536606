#include "link/cipher.h"

#include <sodium.h>

enum { BULK_SIZE = 4096 };

struct aead {
    __typeof__(crypto_aead_chacha20poly1305_ietf_encrypt) *encrypt;
    __typeof__(crypto_aead_chacha20poly1305_ietf_decrypt) *decrypt;
    size_t tag_size;
};

static const struct aead chacha = {crypto_aead_chacha20poly1305_ietf_encrypt,
                                   crypto_aead_chacha20poly1305_ietf_decrypt, CIPHER_TAG_SIZE};
#ifdef crypto_aead_aegis256_ABYTES
static const struct aead aegis = {crypto_aead_aegis256_encrypt, crypto_aead_aegis256_decrypt,
                                  crypto_aead_aegis256_ABYTES};
#else /* libsodium 1.0.18, the second pin in vendor/lock */
static const struct aead aegis;
#define sodium_runtime_has_armcrypto() 0
#endif

struct nonce {
    uint8_t bytes[32]; /* ChaCha20 takes the first 12 */
};

static struct nonce next_nonce(struct cipher *c)
{
    struct nonce nonce = {0};

    for (size_t i = 0; i < 8; i++)
        nonce.bytes[4 + i] = (uint8_t)(c->nonce >> 8 * i);
    c->nonce++;
    return nonce;
}

bool cipher_has_fast_bulk(void)
{
    return aegis.encrypt && ((sodium_runtime_has_aesni() && sodium_runtime_has_avx()) ||
                             sodium_runtime_has_armcrypto());
}

static const struct aead *aead_for(const struct cipher *c, size_t length)
{
    return c->has_bulk && length >= BULK_SIZE ? &aegis : &chacha;
}

static const uint8_t *key_for(const struct cipher *c, const struct aead *aead)
{
    return aead == &aegis ? c->bulk_key.bytes : c->key.bytes;
}

size_t cipher_sealed_size(const struct cipher *c, size_t length)
{
    return length + aead_for(c, length)->tag_size;
}

void cipher_seal(struct cipher *c, struct span ad, struct span text, void *out)
{
    const struct aead *aead = aead_for(c, text.len);
    struct nonce nonce = next_nonce(c);

    aead->encrypt(out, NULL, (const uint8_t *)text.ptr, text.len, (const uint8_t *)ad.ptr, ad.len,
                  NULL, nonce.bytes, key_for(c, aead));
}

bool cipher_open(struct cipher *c, struct span ad, struct span *message)
{
    /* AEGIS has the longer tag, so this takes no small message for a large one. */
    const struct aead *aead = aead_for(c, message->len - MIN(message->len, aegis.tag_size));
    struct nonce nonce = next_nonce(c);
    uint8_t *text = (uint8_t *)message->ptr;
    unsigned long long length = 0;
    int result = aead->decrypt(text, &length, NULL, text, message->len, (const uint8_t *)ad.ptr,
                               ad.len, nonce.bytes, key_for(c, aead));

    message->len = length;
    return result == 0;
}
