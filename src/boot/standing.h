/* Standing daemons: what launchers and listeners prove themselves with, and the launcher's calls.
 */
#pragma once

#include "base/strv.h"
#include "boot/greeting.h"
#include "link/key.h"

struct credentials {
    struct identity *identity; /* NULL for the key */
    struct key key;
};

struct credential_files {
    const char *key, *cert, *cert_key, *ca;
};

bool credentials_load(struct credentials *c, const struct credential_files *files,
                      struct error *err);
struct codec *credentials_answer(const struct credentials *c);
/* Judges a caller that has authenticated, by its greeting and, for TLS, by its name. */
bool standing_accepts(const struct link *link, struct span greeting, const struct strv *allowed,
                      struct error *err);

/* CREDENTIALS and names are borrowed. No callback runs from within these calls. */
struct connections *connections_new(struct loop *loop, const struct credentials *credentials,
                                    uint16_t port, const struct arrival_ops *ops, void *ctx);
void connections_add(struct connections *all, uint32_t host, const char *name,
                     uint32_t patience_ms);
void connections_cancel(struct connections *all);
void connections_free(struct connections *all);
