/* What a launcher and a standing daemon authenticate each other with: a shared key, or
 * certificates. */
#pragma once

#include "base/strv.h"
#include "link/key.h"
#include "link/link.h"

struct credentials {
    struct identity *identity; /* the certificates, or NULL if KEY is used */
    struct key key;
};

struct credential_files {
    const char *key, *cert, *cert_key, *ca;
};

bool credentials_load(struct credentials *c, const struct credential_files *files,
                      struct error *err);
struct codec *credentials_answer(const struct credentials *c);
struct codec *credentials_call(const struct credentials *c, const char *host);
/* Decides whether a caller that has authenticated may run jobs. Its GREETING must come from this
 * build. Under TLS, its certificate must also be a user's, with a common name that is in
 * ALLOWED. */
bool credentials_check_caller(const struct link *link, struct span greeting,
                              const struct strv *allowed, struct error *err);
