/* The codec that authenticates and encrypts a link with certificates: mutual TLS 1.2 from BearSSL,
 * limited to AEAD suites with forward secrecy. */
#pragma once

#include "link/codec.h"

struct identity;

/* HOST must be among the names in the answerer's certificate. */
struct codec *tls_call(const struct identity *id, const char *host);
struct codec *tls_answer(const struct identity *id);

struct tls_caller {
    const char *common_name;
    const char *dns_name; /* the first DNS name in the caller's certificate, or NULL */
};

/* Gives the names in the caller's certificate, which are valid once a frame has arrived. Returns
 * false if C is not a TLS codec. */
bool tls_caller_of(const struct codec *c, struct tls_caller *caller);
