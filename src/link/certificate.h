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

/* All three are PEM. An identity lasts as long as the process. */
struct identity *identity_load(const char *cert, const char *key, const char *ca,
                               struct error *err);

/* What to do about a certificate that BearSSL cannot read. */
extern const char identity_advice[];
