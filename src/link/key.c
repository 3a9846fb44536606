#include "link/key.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/file.h"
#include "base/status.h"

enum {
    KEY_FILE_MAX = 4096,
    /* 32 random bytes take about 30 values, and fewer than 20 once in 10^11 keys. */
    LEAST_VARIETY = 20,
};

/* Not libsodium's: before Linux 3.17 that keeps a descriptor, which process_fork closes. */
void random_fill(void *out, size_t size)
{
    if (getrandom(out, size, 0) == (ssize_t)size)
        return;

    int fd = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, out, size) != (ssize_t)size) {
        fprintf(stderr, "muster: cannot read /dev/urandom: %s\n", explain(errno));
        _exit(STATUS_MUSTER);
    }
    close(fd);
}

char *random_hex(size_t bytes)
{
    struct key random;
    char text[2 * KEY_SIZE + 1];

    random_fill(random.bytes, bytes);
    return xstrdup(sodium_bin2hex(text, sizeof text, random.bytes, bytes));
}

bool hex_decode(struct span text, void *out, size_t size)
{
    return text.len == 2 * size &&
           sodium_hex2bin(out, size, text.ptr, text.len, NULL, NULL, NULL) == 0;
}

/*
 * The steps of sodium_init that concern muster's algorithms. They are private to libsodium, which
 * vendor/lock pins. Calling sodium_init itself would link 70 KB of Argon2, BLAKE2, Salsa20 and
 * AEGIS-128L. Its other steps prepare random numbers and guarded memory, and muster uses neither.
 */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int _crypto_aead_aegis256_pick_best_implementation(void);
int _crypto_onetimeauth_poly1305_pick_best_implementation(void);
int _crypto_scalarmult_curve25519_pick_best_implementation(void);
int _crypto_stream_chacha20_pick_best_implementation(void);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

void key_use_fast_code(void)
{
    static bool chosen;

    if (chosen)
        return;
    _sodium_runtime_get_cpu_features();
#ifdef crypto_aead_aegis256_ABYTES
    _crypto_aead_aegis256_pick_best_implementation();
#endif
    _crypto_onetimeauth_poly1305_pick_best_implementation();
    _crypto_scalarmult_curve25519_pick_best_implementation();
    _crypto_stream_chacha20_pick_best_implementation();
    chosen = true;
}

void key_pair_generate(struct key_pair *pair)
{
    key_use_fast_code();
    random_fill(&pair->secret, sizeof pair->secret);
    /* This call links 35 KB of precomputed points. key_agree with the base point 9 needs none, but
     * makes a start on many hosts 1% slower. */
    if (crypto_scalarmult_base(pair->public.bytes, pair->secret.bytes) != 0)
        abort();
}

bool key_agree(const struct key_pair *ours, const struct key *theirs, struct key *shared)
{
    return crypto_scalarmult(shared->bytes, ours->secret.bytes, theirs->bytes) == 0;
}

void key_wipe(struct key *key)
{
    sodium_memzero(key, sizeof *key);
}

/* Repeats give few values, and counting gives few steps between values. */
static bool looks_random(const struct key *key)
{
    bool values[256] = {0}, steps[256] = {0};
    unsigned nvalues = 0, nsteps = 0;

    for (size_t i = 0; i < KEY_SIZE; i++) {
        uint8_t value = key->bytes[i], step = (uint8_t)(value - key->bytes[(i + 1) % KEY_SIZE]);

        nvalues += !values[value];
        nsteps += !steps[step];
        values[value] = steps[step] = true;
    }
    return nvalues >= LEAST_VARIETY && nsteps >= LEAST_VARIETY;
}

static bool base64_decode(struct span text, struct key *key)
{
    size_t size;

    return sodium_base642bin(key->bytes, KEY_SIZE, text.ptr, text.len, NULL, &size, NULL,
                             sodium_base64_VARIANT_ORIGINAL) == 0 &&
           size == KEY_SIZE;
}

bool key_parse(struct span text, const char *source, struct key *key, struct error *err)
{
    span_skip(&text, "\xef\xbb\xbf");
    text = span_trim(text);
    if (!hex_decode(text, key, sizeof *key) && !base64_decode(text, key))
        fail(err, "%s is not a key: that is 32 random bytes, in hex or base64", source);
    else if (!looks_random(key))
        fail(err, "the key in %s is not random", source);
    else
        return true;
    return hint(err, "`muster --keygen FILE` makes a good one");
}

bool key_load(const char *path, struct key *key, struct error *err)
{
    const char *secret = getenv("MUSTER_SECRET");
    struct buf text = {0};

    if (!path && secret)
        return key_parse(span_of(secret), "MUSTER_SECRET", key, err);
    if (!path) {
        fail(err, "no key was given, by --key FILE or MUSTER_SECRET");
        return hint(err, "`muster --keygen FILE` makes one; give every host the same");
    }

    bool loaded = file_read(path, KEY_FILE_MAX, &text) || errno == EFBIG
                      ? key_parse(buf_span(&text), path, key, err)
                      : fail(err, "cannot read the key %s: %s", path, explain(errno));
    sodium_memzero(text.memory, text.capacity);
    buf_fini(&text);
    return loaded;
}

bool key_generate_file(const char *path, struct error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0)
        return fail(err, "cannot create %s: %s", path, explain(errno));

    char *key = random_hex(KEY_SIZE);
    bool written = file_write_all(fd, span_of(key)) && file_write_all(fd, SPAN("\n")) && !fsync(fd);
    if (!written) {
        fail(err, "cannot write %s: %s", path, explain(errno));
        unlink(path);
    }
    close(fd);
    free(key);
    return written;
}
