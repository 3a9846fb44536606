/* Secret keys, X25519 key pairs, and random bytes. */
#pragma once

#include "base/error.h"

enum { KEY_SIZE = 32 };

struct key {
    uint8_t bytes[KEY_SIZE];
};

struct key_pair {
    struct key public, secret;
};

void random_fill(void *out, size_t size);
char *random_hex(size_t bytes); /* BYTES is at most 32; the caller frees the string */
bool hex_decode(struct span text, void *out, size_t size);

/* Has libsodium pick its fastest code for this processor. A job on one host never needs it. */
void key_use_fast_code(void);
void key_pair_generate(struct key_pair *pair);
/* Computes the X25519 shared secret. Returns false if THEIRS is not a valid public key. */
bool key_agree(const struct key_pair *ours, const struct key *theirs, struct key *shared);
void key_wipe(struct key *key);

/* Parses a key of 32 random bytes in hex or base64. A recorded handshake lets an attacker guess
 * keys offline, so a key that does not look random is refused. SOURCE says where TEXT came from,
 * for the error message. */
bool key_parse(struct span text, const char *source, struct key *key, struct error *err);
/* Reads the key from the file at PATH, or from $MUSTER_SECRET if PATH is NULL. */
bool key_load(const char *path, struct key *key, struct error *err);
bool key_generate_file(const char *path, struct error *err);
