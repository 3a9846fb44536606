#include "daemon/main.h"

#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/log.h"
#include "base/version.h"
#include "cli/parse.h"
#include "cli/table.h"
#include "daemon/process.h"
#include "daemon/standing.h"
#include "link/net.h"

static bool parse_endpoint(const char *text, struct address *only, uint16_t *port,
                           struct error *err)
{
    struct span name;

    if (net_split_endpoint(span_of(text), &name, port) && (!name.len || address_parse(name, only)))
        return true;
    return fail(err, "--listen: '%s' is not a port, or a numeric ADDRESS:PORT", text);
}

static int serve_launchers(const struct options *o)
{
    struct credentials credentials = {0};
    struct address only = {0};
    struct error err;
    uint16_t port;
    bool valid = (o->listen || fail(&err, "musterd needs --listen; see musterd --help")) &&
                 parse_endpoint(o->listen, &only, &port, &err) &&
                 credentials_load(&credentials, &o->files, &err) &&
                 (!credentials.identity == !o->allow.count ||
                  fail(&err, "--allow names users by their certificates, so each needs the other"));

    return valid ? listen_for_jobs(only.size ? &only : NULL, port, &credentials, &o->allow)
                 : error_print(&err);
}

int daemon_main(int argc, char **argv)
{
    static struct options o;
    struct strv env = strv_view(environ);
    struct contact contact = {0};
    struct buf help = {0};
    struct error err;

    prctl(PR_SET_NAME, "musterd");
    options_init(&o, &daemon_syntax, &env);

    /* The build is checked first: a parent of another build may pass options that this one lacks.
     */
    bool parsed = parse_variables(&o, "", &err) && parse_words(&o, argv + 1, &err);
    if (o.build && strcmp(o.build, muster_build) != 0) {
        printf(SCRIPT_MARK " other %s\n", muster_build);
        return STATUS_MUSTER;
    }
    if (o.help) {
        syntax_help(&daemon_syntax, &help);
        return fputs(buf_string(&help), stdout) < 0;
    }
    if (!parsed)
        return error_print(&err);
    if (o.verbose)
        log_set_verbose(true);
    if (!o.parent)
        return serve_launchers(&o);
    if (o.remove_self)
        unlink(argv[0]);
    if (contact_parse(&contact, o.parent))
        daemon_connect_back(&contact);
    fail(&err, "the agent has garbled --parent");
    return error_print(&err);
}
