/* One direction of a Noise link: its keys, and the count of its messages. Small messages use
 * ChaCha20-Poly1305, as Noise says. Large ones use AEGIS-256 if both ends are fast at it. */
#pragma once

#include "link/key.h"

enum { CIPHER_TAG_SIZE = 16 }; /* of a small message */

struct cipher {
    struct key key, bulk_key;
    bool has_bulk;
    uint64_t nonce;
};

bool cipher_has_fast_bulk(void); /* whether this processor has AES instructions */
size_t cipher_sealed_size(const struct cipher *c, size_t length);

/* TEXT may be at OUT. */
void cipher_seal(struct cipher *c, struct span ad, struct span text, void *out);
/* In place: takes the tag off MESSAGE, and leaves the text. */
bool cipher_open(struct cipher *c, struct span ad, struct span *message);
