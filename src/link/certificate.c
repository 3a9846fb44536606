#include "link/certificate.h"

#include <string.h>

#include "base/file.h"

const char identity_advice[] =
    "use P-256 or RSA keys, unencrypted; ECDSA or PKCS#1 signatures, not Ed25519 or RSA-PSS; and "
    "no critical extendedKeyUsage";

struct objects {
    br_x509_certificate *v;
    size_t count;
};

static void collect(void *ctx, const void *bytes, size_t size)
{
    buf_add(ctx, (struct span){bytes, size});
}

static unsigned char *copy(const void *bytes, size_t size)
{
    return (unsigned char *)span_dup((struct span){bytes, size});
}

/* Appends to FOUND the DER bytes of each PEM object in the file whose label is among LABELS. LABELS
 * is a list separated by spaces, so a space within a label is written as '-'. */
static bool read_pem(const char *path, const char *labels, struct objects *found, struct error *err)
{
    struct buf text = {0}, der = {0};
    br_pem_decoder_context pem;

    if (!file_read_text(path, &text, err)) {
        buf_fini(&text);
        return false;
    }
    buf_u8(&text, '\n');
    br_pem_decoder_init(&pem);
    br_pem_decoder_setdest(&pem, collect, &der);

    struct span rest = buf_span(&text);
    span_skip(&rest, "\xef\xbb\xbf");
    while (rest.len) {
        span_take(&rest, br_pem_decoder_push(&pem, rest.ptr, rest.len));

        int event = br_pem_decoder_event(&pem);
        char *label = xstrdup(br_pem_decoder_name(&pem));
        for (char *space; (space = strchr(label, ' '));)
            *space = '-';
        if (event == BR_PEM_END_OBJ && span_among(span_of(label), labels))
            *PUSH(found->v, found->count) = (br_x509_certificate){copy(der.ptr, der.len), der.len};
        if (event)
            buf_clear(&der);
        free(label);
    }
    buf_fini(&text);
    buf_fini(&der);
    return true;
}

static bool read_certificates(const char *path, struct objects *found, struct error *err)
{
    return read_pem(path, "CERTIFICATE", found, err) &&
           (found->count || fail(err, "%s holds no PEM certificate", path));
}

static bool decode_anchor(const br_x509_certificate *cert, br_x509_trust_anchor *anchor)
{
    br_x509_decoder_context decoder;
    struct buf name = {0};

    br_x509_decoder_init(&decoder, collect, &name);
    br_x509_decoder_push(&decoder, cert->data, cert->data_len);

    const br_x509_pkey *key = br_x509_decoder_get_pkey(&decoder);
    if (key) {
        *anchor = (br_x509_trust_anchor){{copy(name.ptr, name.len), name.len}, BR_X509_TA_CA, *key};
        if (key->key_type == BR_KEYTYPE_RSA) {
            anchor->pkey.key.rsa.n = copy(key->key.rsa.n, key->key.rsa.nlen);
            anchor->pkey.key.rsa.e = copy(key->key.rsa.e, key->key.rsa.elen);
        } else {
            anchor->pkey.key.ec.q = copy(key->key.ec.q, key->key.ec.qlen);
        }
    }
    buf_fini(&name);
    return key;
}

static bool load_anchors(struct identity *id, const char *path, struct error *err)
{
    struct objects found = {0};
    bool valid = read_certificates(path, &found, err);

    for (size_t i = 0; i < found.count; i++) {
        if (valid && !decode_anchor(&found.v[i], PUSH(id->anchors, id->nanchors))) {
            fail(err, "cannot use the authority in %s: its kind of key is not supported", path);
            valid = hint(err, "%s", identity_advice);
        }
        free(found.v[i].data);
    }
    free(found.v);
    return valid;
}

static bool load_key(struct identity *id, const char *path, struct error *err)
{
    struct objects found = {0};

    if (!read_pem(path, "PRIVATE-KEY EC-PRIVATE-KEY RSA-PRIVATE-KEY", &found, err))
        return false;
    br_skey_decoder_init(&id->key);
    for (size_t i = 0; i < found.count; i++) {
        if (i == 0)
            br_skey_decoder_push(&id->key, found.v[i].data, found.v[i].data_len);
        explicit_bzero(found.v[i].data, found.v[i].data_len);
        free(found.v[i].data);
    }
    free(found.v);
    if (br_skey_decoder_key_type(&id->key))
        return true;
    fail(err,
         found.count ? "cannot use the key in %s: its kind is not supported"
                     : "%s holds no unencrypted PEM private key",
         path);
    return hint(err, "%s", identity_advice);
}

struct identity *identity_load(const char *cert, const char *key, const char *ca, struct error *err)
{
    static struct identity id;
    struct objects chain = {0};

    if (!cert || !key || !ca) {
        fail(err, "--cert, --cert-key and --ca go together");
        return NULL;
    }

    bool valid = read_certificates(cert, &chain, err);
    id = (struct identity){.chain = chain.v, .chain_length = chain.count};
    return valid && load_key(&id, key, err) && load_anchors(&id, ca, err) ? &id : NULL;
}
