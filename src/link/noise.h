/* The codec that authenticates and encrypts a link with a shared key. The protocol is
 * Noise_NNpsk0_25519_ChaChaPoly_SHA256, built on libsodium.
 *
 *     caller:   "muster" protocol mode job ticket     (32 bytes, which are also the prologue)
 *               claimed key                           (32 more bytes, only in MODE_AGENT_CLAIMED)
 *               record: psk, e
 *     answerer: protocol answer                       (2 bytes; hangs up unless the answer is 0)
 *               record: e, ee
 *
 * Each handshake message carries one byte: whether that processor has AES instructions. If both do,
 * two more keys follow Noise's own from the last HKDF, for large frames: see link/cipher.h.
 *
 * Each later record is one frame. The first message can be replayed, so it proves nothing: only the
 * caller's first frame does. */
#pragma once

#include "link/codec.h"
#include "link/key.h"

enum { NOISE_PROTOCOL = 1 };

enum noise_mode {
    MODE_AGENT = 1,   /* the key was agreed through the launch agent, such as ssh */
    MODE_AGENT_KEYED, /* started by the agent, but with a key that the hosts share */
    MODE_JOIN,
    MODE_STANDING,
    MODE_AGENT_CLAIMED, /* the hello holds the caller's public key, which the agent must confirm */
    MODE_ATTACH,
};

struct noise_hello {
    uint8_t mode;
    uint8_t job[16];
    uint64_t ticket; /* identifies the login that started the calling daemon */
    struct key claimed;
};

enum noise_lookup {
    LOOKUP_FOUND,
    LOOKUP_LATER, /* the key is not known yet; the lookup is repeated whenever the link reads */
    LOOKUP_UNKNOWN,
};

typedef enum noise_lookup noise_key_finder(void *ctx, const struct noise_hello *hello,
                                           struct key *key);

struct codec *noise_call(const struct noise_hello *hello, const struct key *key);
struct codec *noise_answer(noise_key_finder *find, void *ctx);
/* Answers callers that all hold the same KEY, which must outlast the handshake. */
struct codec *noise_answer_shared(enum noise_mode mode, const struct key *key);

/* The hello that the calling end sent, or NULL if C is not a Noise codec. */
const struct noise_hello *noise_hello_of(const struct codec *c);
