#include "daemon/main.h"

#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/env.h"
#include "base/log.h"
#include "base/version.h"
#include "daemon/daemon.h"
#include "daemon/standing.h"
#include "link/net.h"

static const char usage[] =
    "Usage: musterd --listen [ADDRESS:]PORT --key FILE\n"
    "       musterd --listen [ADDRESS:]PORT --cert FILE --cert-key FILE --ca FILE --allow "
    "NAME,...\n"
    "A standing daemon: runs the jobs of `muster --connect PORT`, as its own user.\n"
    "Each option also reads MUSTER_<OPTION>. -v logs each job.\n";

struct arguments {
    const char *listen, *allow, *build, *parent;
    struct credential_files files;
    bool remove_self;
};

static bool parse(char **argv, struct arguments *a, struct error *err)
{
    const struct {
        const char *name, *variable, **value;
    } options[] = {
        {"--listen", "MUSTER_LISTEN", &a->listen},
        {"--key", "MUSTER_KEY", &a->files.key},
        {"--cert", "MUSTER_CERT", &a->files.cert},
        {"--cert-key", "MUSTER_CERT_KEY", &a->files.cert_key},
        {"--ca", "MUSTER_CA", &a->files.ca},
        {"--allow", "MUSTER_ALLOW", &a->allow},
        {"--build", NULL, &a->build},
        {"--parent", NULL, &a->parent},
    };
    static struct buf allowed;

    for (size_t i = 0; i < LENGTH(options); i++)
        *options[i].value = options[i].variable ? getenv(options[i].variable) : NULL;
    while (*argv) {
        const char *word = *argv++, *equals = strchr(word, '=');
        size_t i = 0;

        while (i < LENGTH(options) && !span_is(env_name(word), options[i].name))
            i++;
        if (strcmp(word, "--remove-self") == 0)
            a->remove_self = true;
        else if (strcmp(word, "-v") == 0)
            log_set_verbose(true);
        else if (i == LENGTH(options))
            return fail(err, "unknown option %s; see musterd --help", word);
        else if (!equals && !*argv)
            return fail(err, "%s needs a value", word);
        else
            *options[i].value = equals ? equals + 1 : *argv++;
        if (i < LENGTH(options) && options[i].value == &a->allow) { /* these add up */
            buf_printf(&allowed, "%s,", a->allow);
            a->allow = buf_string(&allowed);
        }
    }
    return true;
}

static bool parse_endpoint(const char *text, struct address *only, uint16_t *port,
                           struct error *err)
{
    struct span name;

    if (net_split_endpoint(span_of(text), &name, port) && (!name.len || address_parse(name, only)))
        return true;
    return fail(err, "--listen: '%s' is not a port, or a numeric ADDRESS:PORT", text);
}

static int stand(const struct arguments *a)
{
    struct credentials credentials = {0};
    struct address only = {0};
    struct strv allowed = {0};
    struct error err;
    uint16_t port;

    for (struct span rest = span_of(a->allow ? a->allow : ""), name; rest.len;)
        if ((name = span_trim(span_cut(&rest, ','))).len)
            strv_add_take(&allowed, span_dup(name));

    bool valid = (a->listen || fail(&err, "musterd needs --listen; see musterd --help")) &&
                 parse_endpoint(a->listen, &only, &port, &err) &&
                 credentials_load(&credentials, &a->files, &err) &&
                 (!credentials.identity == !allowed.count ||
                  fail(&err, "--allow names users by their certificates, so each needs the other"));
    int status = valid ? listen_for_jobs(only.size ? &only : NULL, port, &credentials, &allowed)
                       : error_print(&err);
    strv_fini(&allowed);
    return status;
}

int daemon_main(int argc, char **argv)
{
    struct arguments a = {0};
    struct contact contact = {0};
    struct error err;

    prctl(PR_SET_NAME, "musterd");
    if (argc > 1 && span_among(span_of(argv[1]), "-h --help"))
        return fputs(usage, stdout) < 0;

    /* The build comes first, because another one's parent may use words that we do not know. */
    bool parsed = parse(argv + 1, &a, &err);
    if (a.build && strcmp(a.build, muster_build) != 0) {
        printf(SCRIPT_MARK " other %s\n", muster_build);
        return STATUS_MUSTER;
    }
    if (!parsed)
        return error_print(&err);
    if (!a.parent)
        return stand(&a);
    if (a.remove_self)
        unlink(argv[0]);
    if (contact_parse(&contact, a.parent))
        daemon_connect_back(&contact);
    fail(&err, "the agent has garbled --parent");
    return error_print(&err);
}
