/* Mutual TLS 1.2 from BearSSL, with forward secrecy and AEAD suites alone. */
#pragma once

#include "link/codec.h"

struct identity;

/* HOST must be among the names in the answerer's certificate. */
struct codec *tls_call(const struct identity *id, const char *host);
struct codec *tls_answer(const struct identity *id);

struct tls_caller {
    const char *common_name;
    const char *dns_name; /* the first in its certificate, or NULL */
};

/* Who called, once a frame has come. False if this is not a TLS codec. */
bool tls_caller_of(const struct codec *c, struct tls_caller *caller);
