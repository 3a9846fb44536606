#include "link/tls.h"

#include <string.h>
#include <time.h>

#include "link/certificate.h"
#include "link/key.h"

enum {
    ALERT_HANDSHAKE = 40,
    ALERT_BAD_CERTIFICATE = 42,
    ALERT_UNSUPPORTED = 43,
    ALERT_EXPIRED = 45,
    ALERT_UNKNOWN_CA = 48,
    ALERT_BAD_SIGNATURE = 51,
    HANDSHAKE_MAX = 65536, /* the most bytes accepted from a peer that has yet to authenticate */
    DAYS_BEFORE_1970 = 719528,
};

struct tls {
    struct codec codec;
    union {
        br_ssl_client_context client;
        br_ssl_server_context server;
    };
    br_ssl_engine_context *engine;
    br_x509_minimal_context x509;
    br_name_element names[2];
    char common_name[256], dns_name[256];
    char *host; /* NULL in the answerer */
    size_t handshake_bytes;
    bool trusted; /* the first frame has come */
    struct buf plain;
    unsigned char *records;
};

static void drain(struct tls *t, struct buf *out)
{
    size_t size;

    for (unsigned char *bytes; (bytes = br_ssl_engine_sendrec_buf(t->engine, &size));) {
        buf_add(out, (struct span){(char *)bytes, size});
        br_ssl_engine_sendrec_ack(t->engine, size);
    }
}

static int alert_for(int error)
{
    switch (error) {
    case BR_ERR_X509_EXPIRED:
        return ALERT_EXPIRED;
    case BR_ERR_X509_NOT_TRUSTED:
    case BR_ERR_X509_DN_MISMATCH:
    case BR_ERR_X509_BAD_SIGNATURE:
        return ALERT_UNKNOWN_CA;
    case BR_ERR_X509_UNSUPPORTED:
    case BR_ERR_X509_CRITICAL_EXTENSION:
    case BR_ERR_X509_WEAK_PUBLIC_KEY:
        return ALERT_UNSUPPORTED;
    case BR_ERR_BAD_SIGNATURE:
        return ALERT_BAD_SIGNATURE;
    default:
        if (error == BR_ERR_NO_CLIENT_AUTH || (error > BR_ERR_X509_OK && error < 64))
            return ALERT_BAD_CERTIFICATE;
        return ALERT_HANDSHAKE;
    }
}

static enum codec_result explain_alert(int alert, const char *whose, int error, struct error *err)
{
    if (alert == ALERT_EXPIRED) {
        fail(err, "%s has expired, or is not valid yet", whose);
    } else if (alert == ALERT_UNKNOWN_CA) {
        fail(err, "%s comes from another authority", whose);
        hint(err, "each end's --ca must hold the authority that signed the other's certificate");
    } else if (alert == ALERT_UNSUPPORTED) {
        fail(err, "%s uses something that muster cannot read", whose);
        hint(err, "%s", identity_advice);
    } else if (alert == ALERT_BAD_SIGNATURE) {
        fail(err, "%s does not go with its --cert-key", whose);
    } else if (alert == ALERT_BAD_CERTIFICATE) {
        fail(err, "%s is missing or invalid", whose);
    } else {
        fail(err, "TLS failed with BearSSL's error %d", error);
        return CODEC_BROKEN;
    }
    return CODEC_REFUSED;
}

static enum codec_result failed(struct tls *t, struct buf *out, struct error *err)
{
    int error = br_ssl_engine_last_error(t->engine);

    if (error > BR_ERR_RECV_FATAL_ALERT && error < BR_ERR_SEND_FATAL_ALERT)
        return explain_alert(error - BR_ERR_RECV_FATAL_ALERT, "our certificate", error, err);
    if (error == BR_ERR_X509_BAD_SERVER_NAME) {
        fail(err, "its certificate is not for the host name %s", t->host);
        hint(err, "name the host as a DNS entry of the certificate's subjectAltName does; IP "
                  "address entries are not read");
        return CODEC_REFUSED;
    }
    /* BearSSL would close without telling the peer why, so send a fatal alert here. Before
     * encryption starts, an alert is a fixed six bytes and the alert's number. */
    if (!t->codec.ready) {
        buf_add(out, SPAN("\x15\x03\x03\x00\x02\x02"));
        buf_u8(out, (unsigned)alert_for(error));
    }
    return explain_alert(alert_for(error), "its certificate", error, err);
}

static enum codec_result tls_open(struct codec *c, struct buf *in, struct buf *out,
                                  struct span *frame, struct error *err)
{
    struct tls *t = (struct tls *)c;

    for (;;) {
        enum codec_result result =
            record_take(&t->plain, t->trusted ? FRAME_MAX : FIRST_FRAME_MAX, frame, err);
        unsigned char *bytes;
        size_t size;

        t->trusted |= result == CODEC_FRAME;
        if (result != CODEC_MORE)
            return result;
        drain(t, out);

        unsigned state = br_ssl_engine_current_state(t->engine);
        if (state & BR_SSL_CLOSED)
            return failed(t, out, err);
        c->ready |= (state & BR_SSL_SENDAPP) != 0;
        c->plausible |= out->len > 0;

        if ((bytes = br_ssl_engine_recvapp_buf(t->engine, &size))) {
            buf_add(&t->plain, (struct span){(char *)bytes, size});
            br_ssl_engine_recvapp_ack(t->engine, size);
        } else if (in->len && (bytes = br_ssl_engine_recvrec_buf(t->engine, &size))) {
            size = MIN(size, in->len);
            if (!t->trusted && (t->handshake_bytes += size) > HANDSHAKE_MAX) {
                fail(err, "the handshake is over the limit of %d bytes", HANDSHAKE_MAX);
                return CODEC_BROKEN;
            }
            memcpy(bytes, in->ptr, size);
            buf_consume(in, size);
            br_ssl_engine_recvrec_ack(t->engine, size);
        } else {
            return CODEC_MORE;
        }
    }
}

static void put(struct tls *t, struct span text, struct buf *out)
{
    size_t room;

    for (unsigned char *bytes; text.len && (bytes = br_ssl_engine_sendapp_buf(t->engine, &room));) {
        struct span part = span_take(&text, room);

        memcpy(bytes, part.ptr, part.len);
        br_ssl_engine_sendapp_ack(t->engine, part.len);
        drain(t, out);
    }
}

static void tls_seal(struct codec *c, struct span head, struct span body, struct buf *out)
{
    struct tls *t = (struct tls *)c;
    size_t size = head.len + body.len;
    uint8_t length[2] = {(uint8_t)(size >> 8), (uint8_t)size};

    put(t, BYTES_OF(length), out);
    put(t, head, out);
    put(t, body, out);
    br_ssl_engine_flush(t->engine, 0);
    drain(t, out);
}

static void tls_free(struct codec *c)
{
    struct tls *t = (struct tls *)c;

    buf_fini(&t->plain);
    free(t->records);
    free(t->host);
    explicit_bzero(t, sizeof *t);
    free(t);
}

/* Selects the algorithms one by one. BearSSL's "full" profiles would link CBC, CCM, 3DES, MD5
 * and SHA-1 as well, which muster refuses. */
static void set_algorithms(br_ssl_engine_context *engine, br_x509_minimal_context *x509)
{
    static const br_hash_class *const hashes[] = {&br_sha224_vtable, &br_sha256_vtable,
                                                  &br_sha384_vtable, &br_sha512_vtable};
    static const uint16_t suites[] = {
        BR_TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,
        BR_TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
        BR_TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,
        BR_TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256,
    };

    br_ssl_engine_set_versions(engine, BR_TLS12, BR_TLS12);
    br_ssl_engine_set_suites(engine, suites, LENGTH(suites));
    br_ssl_engine_set_prf_sha256(engine, br_tls12_sha256_prf);
    br_ssl_engine_set_default_aes_gcm(engine);
    br_ssl_engine_set_default_chapol(engine);
    br_ssl_engine_set_default_rsavrfy(engine);
    br_ssl_engine_set_default_ecdsa(engine);
    br_x509_minimal_set_rsa(x509, br_ssl_engine_get_rsavrfy(engine));
    br_x509_minimal_set_ecdsa(x509, br_ssl_engine_get_ec(engine), br_ssl_engine_get_ecdsa(engine));
    br_x509_minimal_set_minrsa(x509, 2048 / 8);
    for (int id = br_sha224_ID; id <= br_sha512_ID; id++) {
        br_ssl_engine_set_hash(engine, id, hashes[id - br_sha224_ID]);
        br_x509_minimal_set_hash(x509, id, hashes[id - br_sha224_ID]);
    }
}

static void configure(struct tls *t, br_ssl_engine_context *engine, const struct identity *id)
{
    time_t now = time(NULL);
    struct key seed;

    t->codec = (struct codec){.open = tls_open, .seal = tls_seal, .free = tls_free};
    t->engine = engine;
    t->records = xrealloc(NULL, BR_SSL_BUFSIZE_BIDI);
    br_ssl_engine_set_buffer(engine, t->records, BR_SSL_BUFSIZE_BIDI, 1);
    br_x509_minimal_init(&t->x509, &br_sha256_vtable, id->anchors, id->nanchors);
    set_algorithms(engine, &t->x509);
    br_ssl_engine_set_x509(engine, &t->x509.vtable);
    br_ssl_engine_add_flags(engine, BR_OPT_NO_RENEGOTIATION);
    br_x509_minimal_set_time(&t->x509, (uint32_t)(now / 86400 + DAYS_BEFORE_1970),
                             (uint32_t)(now % 86400));

    /* Without a seed, BearSSL would open /dev/urandom, which a bare container lacks. */
    random_fill(&seed, sizeof seed);
    br_ssl_engine_inject_entropy(engine, &seed, sizeof seed);
    key_wipe(&seed);
}

struct codec *tls_call(const struct identity *id, const char *host)
{
    struct tls *t = NEW(struct tls);
    const br_rsa_private_key *rsa = br_skey_decoder_get_rsa(&id->key);

    br_ssl_client_zero(&t->client);
    configure(t, &t->client.eng, id);
    if (rsa)
        br_ssl_client_set_single_rsa(&t->client, id->chain, id->chain_length, rsa,
                                     br_rsa_pkcs1_sign_get_default());
    else
        br_ssl_client_set_single_ec(&t->client, id->chain, id->chain_length,
                                    br_skey_decoder_get_ec(&id->key), BR_KEYTYPE_SIGN, 0,
                                    br_ec_get_default(), br_ecdsa_sign_asn1_get_default());
    t->host = xstrdup(host);
    br_ssl_client_reset(&t->client, t->host, 0);
    return &t->codec;
}

struct codec *tls_answer(const struct identity *id)
{
    static const unsigned char common_name[] = {3, 0x55, 4, 3}, dns_name[] = {0, 2};
    struct tls *t = NEW(struct tls);
    const br_rsa_private_key *rsa = br_skey_decoder_get_rsa(&id->key);

    br_ssl_server_zero(&t->server);
    configure(t, &t->server.eng, id);
    if (rsa)
        br_ssl_server_set_single_rsa(&t->server, id->chain, id->chain_length, rsa, BR_KEYTYPE_SIGN,
                                     NULL, br_rsa_pkcs1_sign_get_default());
    else
        br_ssl_server_set_single_ec(&t->server, id->chain, id->chain_length,
                                    br_skey_decoder_get_ec(&id->key), BR_KEYTYPE_SIGN, 0,
                                    br_ec_get_default(), br_ecdsa_sign_asn1_get_default());
    t->names[0] = (br_name_element){common_name, t->common_name, sizeof t->common_name, 0};
    t->names[1] = (br_name_element){dns_name, t->dns_name, sizeof t->dns_name, 0};
    br_x509_minimal_set_name_elements(&t->x509, t->names, LENGTH(t->names));
    br_ssl_server_set_trust_anchor_names_alt(&t->server, id->anchors, id->nanchors);
    br_ssl_server_reset(&t->server);
    return &t->codec;
}

bool tls_caller_of(const struct codec *c, struct tls_caller *caller)
{
    const struct tls *t = (const struct tls *)c;

    if (c->open != tls_open)
        return false;
    caller->common_name = t->names[0].status == 1 ? t->common_name : "";
    caller->dns_name = t->names[1].status != 0 ? t->dns_name : NULL;
    return true;
}
