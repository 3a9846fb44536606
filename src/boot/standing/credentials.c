#include "boot/standing/credentials.h"

#include <string.h>

#include "boot/greeting.h"
#include "link/certificate.h"
#include "link/noise.h"
#include "link/tls.h"

bool credentials_load(struct credentials *c, const struct credential_files *files,
                      struct error *err)
{
    if (!files->cert && !files->cert_key && !files->ca)
        return key_load(files->key, &c->key, err);
    c->identity = identity_load(files->cert, files->cert_key, files->ca, err);
    return c->identity;
}

struct codec *credentials_answer(const struct credentials *c)
{
    return c->identity ? tls_answer(c->identity) : noise_answer_shared(MODE_STANDING, &c->key);
}

struct codec *credentials_call(const struct credentials *c, const char *host)
{
    return c->identity ? tls_call(c->identity, host)
                       : noise_call(&(struct noise_hello){.mode = MODE_STANDING}, &c->key);
}

bool credentials_check_caller(const struct link *link, struct span greeting,
                              const struct strv *allowed, struct error *err)
{
    struct tls_caller caller;
    struct greeting g;

    if (tls_caller_of(link_codec(link), &caller)) {
        bool listed = false;

        for (size_t i = 0; i < allowed->count; i++)
            listed |= strcmp(allowed->v[i], caller.common_name) == 0;
        if (caller.dns_name) {
            fail(err, "the certificate is a host's, for %s, and not a user's", caller.dns_name);
            return hint(err, "a user's certificate has a common name and no DNS subjectAltName");
        }
        if (!listed) {
            fail(err, "the user '%s' is not allowed", caller.common_name);
            return hint(err, "musterd's --allow lists the common names that may run jobs");
        }
    }
    return greeting_decode(&g, greeting, err);
}
