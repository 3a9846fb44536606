/* What TLS needs from files: our certificate chain and key, and the authorities that we trust. */
#pragma once

#include <bearssl.h>

#include "base/error.h"
#include "base/strv.h"

struct identity {
    br_x509_certificate *chain;
    size_t chain_length;
    br_skey_decoder_context key;
    br_x509_trust_anchor *anchors;
    size_t nanchors;
};

/* Loads the three PEM files. The result is static: it is never freed, and the next call overwrites
 * it. */
struct identity *identity_load(const char *cert, const char *key, const char *ca,
                               struct error *err);

/* The hint for a user whose certificate or key BearSSL cannot read. */
extern const char identity_advice[];
