/* Keys, and the other things that must be random. */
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
char *random_hex(size_t bytes); /* up to 32; the caller frees it */
bool hex_decode(struct span text, void *out, size_t size);

/* Has libsodium pick its fastest code for this processor. A job on one host never needs it. */
void key_use_fast_code(void);
void key_pair_generate(struct key_pair *pair);
/* The X25519 secret of the two. False if THEIRS is not a real public key. */
bool key_agree(const struct key_pair *ours, const struct key *theirs, struct key *shared);
void key_wipe(struct key *key);

/* 32 random bytes in hex or base64. A handshake can be guessed at offline, so anything that does
 * not look random is refused. SOURCE names the text in the error. */
bool key_parse(struct span text, const char *source, struct key *key, struct error *err);
/* From the file at PATH, or with none from MUSTER_SECRET. */
bool key_load(const char *path, struct key *key, struct error *err);
bool key_generate_file(const char *path, struct error *err);
