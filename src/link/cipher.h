/* One direction of a Noise link: its keys, and the count of its messages. Small messages use
 * ChaCha20-Poly1305, as Noise says. Large ones use AEGIS-256 if both ends are fast at it. */
#pragma once

#include "link/key.h"

enum { CIPHER_TAG_SIZE = 16 }; /* bytes in the authentication tag of a small message */

struct cipher {
    struct key key, bulk_key;
    bool has_bulk;
    uint64_t nonce;
};

bool cipher_has_fast_bulk(void); /* whether this processor has AES instructions */
size_t cipher_sealed_size(const struct cipher *c, size_t length);

/* Encrypts TEXT into OUT, which has room for cipher_sealed_size() bytes. AD is the associated data.
 * TEXT may start at OUT, to encrypt in place. */
void cipher_seal(struct cipher *c, struct span ad, struct span text, void *out);
/* Decrypts MESSAGE in place and shortens it to the plain text. Returns false if the tag is
 * wrong. */
bool cipher_open(struct cipher *c, struct span ad, struct span *message);
