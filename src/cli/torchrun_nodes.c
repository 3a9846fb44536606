#include "cli/torchrun_nodes.h"

#include <string.h>

#include "base/env.h"
#include "cli/failures.h"
#include "cli/option.h"

enum {
    MASTER_PORT = 29500,
    C10D_PORT = 29400,
    /* How far muster's port is from MASTER_PORT under the static backend. It is not 1, because
     * users give neighbouring ports to jobs that share hosts. */
    PORT_DISTANCE = MASTER_PORT - C10D_PORT,
    FIRST_ORDINARY_PORT = 1024,
    STATIC_PATIENCE_MS = 900000,
    LAST_CALL_MS = 30000,
    KEEP_ALIVE_MS = 5000,
    KEEP_ALIVE_ATTEMPTS = 3,
};

struct endpoint {
    struct span host; /* with no brackets */
    uint32_t port;    /* 0 for any */
};

/* The settings of --rdzv-conf that depend on each other or on the backend. */
struct conf {
    uint32_t patience_ms, keep_alive_ms, keep_alive_attempts; /* 0 if not given */
    bool is_host;
};

static struct span unbracketed(struct span host)
{
    host = span_trim(host);
    if (host.len > 1 && host.ptr[0] == '[' && host.ptr[host.len - 1] == ']')
        return (struct span){host.ptr + 1, host.len - 2};
    return host;
}

/* Parses HOST or HOST:PORT. If TEXT has no port, the port in OUT is left as it was. */
static bool parse_endpoint(const char *text, struct endpoint *out, struct error *err)
{
    const char *colon = strrchr(text, ':');
    bool has_port = colon && !strchr(colon, ']');

    out->host = unbracketed(has_port ? (struct span){text, (size_t)(colon - text)} : span_of(text));
    return (out->host.len &&
            (!has_port || span_u32(span_trim(span_of(colon + 1)), UINT16_MAX, &out->port))) ||
           fail(err, "--rdzv-endpoint: '%s' is not HOST or HOST:PORT", text);
}

static bool take_setting(struct options *o, struct span key, const char *value, struct conf *conf,
                         struct error *err)
{
    if (span_among(key, "timeout join_timeout"))
        return option_duration(value, &conf->patience_ms, err);
    if (span_is(key, "last_call_timeout"))
        return option_duration(value, &o->last_call_ms, err);
    if (span_is(key, "keep_alive_interval"))
        return option_duration(value, &conf->keep_alive_ms, err);
    if (span_is(key, "keep_alive_max_attempt"))
        return option_number(value, 1, 1000, &conf->keep_alive_attempts, err);
    if (span_is(key, "is_host"))
        return option_truth(value, &conf->is_host, err);
    if (span_is(key, "store_type"))
        return span_is_nocase(span_of(value), "tcp") ||
               fail(err, "muster's hosts meet by TCP alone");
    options_warn(o, "ignoring %.*s in --rdzv-conf: muster has no such setting", SPAN_ARG(key));
    return true;
}

static bool read_conf(struct options *o, struct conf *conf, struct error *err)
{
    bool valid = true;

    for (struct span rest = span_trim(span_of(o->torchrun.conf ? o->torchrun.conf : ""));
         valid && rest.len;) {
        struct span setting = span_cut(&rest, ','), key = span_trim(span_cut(&setting, '='));
        char *value = span_dup(span_trim(setting));

        valid = key.len && *value ? take_setting(o, key, value, conf, err)
                                  : fail(err, "each setting must be KEY=VALUE");
        if (!valid)
            fail_at(err, "--rdzv-conf: %.*s: ", SPAN_ARG(key));
        free(value);
    }
    return valid;
}

static void apply_conf(struct options *o, const struct conf *conf, bool is_static)
{
    uint64_t interval = conf->keep_alive_ms ? conf->keep_alive_ms : KEEP_ALIVE_MS;
    uint32_t attempts = conf->keep_alive_attempts ? conf->keep_alive_attempts : KEEP_ALIVE_ATTEMPTS;

    if (conf->patience_ms)
        o->launch_ms = conf->patience_ms;
    else if (is_static && o->launch_ms == UNSET)
        o->launch_ms = STATIC_PATIENCE_MS;
    if (conf->keep_alive_ms || conf->keep_alive_attempts)
        o->host_ms = (uint32_t)MIN(interval * attempts, INT32_MAX);
    if (conf->is_host && !is_static)
        o->node_rank = 0;
}

/* Sets MASTER_ADDR and MASTER_PORT over any inherited values, as torchrun does. Where a value is
 * left empty, the daemons fill it in; see env_default_master. */
static void set_master(struct options *o, struct endpoint master)
{
    env_put_take(&o->env, xformat("MASTER_ADDR=%.*s", SPAN_ARG(master.host)));
    env_put_take(&o->env,
                 master.port ? xformat("MASTER_PORT=%u", master.port) : xstrdup("MASTER_PORT="));
}

static bool stay_on_this_host(struct options *o, struct error *err)
{
    if (o->least_nodes > 1)
        return fail(err, "--standalone is for one host, and --nnodes asks for %u", o->least_nodes);
    o->nodes = o->least_nodes = 0;
    o->elastic = false;
    o->this_host_only = true;
    xreplace(&o->join, NULL);
    xreplace(&o->launcher, "fork");
    return true;
}

static bool check_key(struct options *o, struct error *err)
{
    if (o->files.key || options_getenv(o, "MUSTER_SECRET") || o->dry_run)
        return true;
    fail(err, "this torchrun is muster, whose hosts must share a key, and none was given");
    return hint(err, "make one with `torchrun --keygen FILE`; on every host, set MUSTER_KEY to "
                     "that file or MUSTER_SECRET to its contents");
}

static bool join_at(struct options *o, struct endpoint at, bool is_static, struct error *err)
{
    const char *open = span_has(at.host, ':') ? "[" : "", *close = *open ? "]" : "";
    struct conf conf = {0};

    o->last_call_ms = LAST_CALL_MS;
    if (!read_conf(o, &conf, err))
        return false;
    apply_conf(o, &conf, is_static);
    if (!o->join && !at.port)
        return fail(err, "several hosts cannot meet at port 0");
    if (!o->join)
        o->join = xformat("%s%.*s%s:%u", open, SPAN_ARG(at.host), close, at.port);
    if (o->torchrun.id)
        xreplace(&o->job_id, o->torchrun.id);
    return check_key(o, err);
}

/* The static backend: the user numbers the hosts, and names the address of PyTorch's store. */
static bool settle_static(struct options *o, struct error *err)
{
    const struct torchrun *t = &o->torchrun;
    bool alone = o->nodes == 1;
    struct endpoint master = {
        unbracketed(span_of(t->master_address ? t->master_address : "127.0.0.1")),
        t->master_port || alone ? t->master_port : MASTER_PORT};

    if (t->endpoint && !parse_endpoint(t->endpoint, &master, err))
        return false;
    if (t->node_rank != NO_RANK && t->node_rank >= o->nodes)
        return fail(err, "--node-rank is %u, but --nnodes %u numbers the hosts from 0 to %u",
                    t->node_rank, o->nodes, o->nodes - 1);
    set_master(o, master);
    if (alone)
        return stay_on_this_host(o, err);
    if (o->least_nodes < o->nodes)
        options_warn(o,
                     "waiting for all %u hosts, as torchrun does: only --rdzv-backend c10d "
                     "makes use of a range",
                     o->nodes);
    o->least_nodes = o->nodes;
    if (t->node_rank != NO_RANK)
        o->node_rank = t->node_rank;
    if (master.port >= FIRST_ORDINARY_PORT + PORT_DISTANCE)
        master.port -= PORT_DISTANCE;
    else if (master.port)
        master.port += PORT_DISTANCE;
    return join_at(o, master, true, err);
}

/* The c10d backend: the endpoint's host is node 0, whatever number a variable gives that host. */
static bool settle_c10d(struct options *o, struct error *err)
{
    const struct torchrun *t = &o->torchrun;
    struct endpoint at = {SPAN("localhost"), C10D_PORT};

    set_master(o, (struct endpoint){NO_BYTES});
    if (!t->standalone && t->endpoint && !parse_endpoint(t->endpoint, &at, err))
        return false;
    if (t->standalone || o->nodes == 1 || (at.port == 0 && o->least_nodes == 1))
        return stay_on_this_host(o, err);
    if (!t->endpoint && t->master_address)
        options_warn(o, "ignoring --master-addr, as torchrun does: c10d needs --rdzv-endpoint");
    if (o->least_nodes < o->nodes && !o->restarts)
        options_warn(o, "with --max-restarts 0 the job will not grow once it has started");
    o->ignores_node_variables = true;
    return join_at(o, at, false, err);
}

bool torchrun_settle_nodes(struct options *o, struct error *err)
{
    const struct torchrun *t = &o->torchrun;
    struct span backend = span_trim(span_of(t->backend ? t->backend : "static"));

    if (!failures_set_nodes(o, (char *[]){t->nodes ? t->nodes : "1"}, err))
        return fail_at(err, "--nnodes: ");
    if (span_is(backend, "static") && !t->standalone)
        return settle_static(o, err);
    if (span_is(backend, "c10d") || t->standalone || o->nodes == 1)
        return settle_c10d(o, err);
    fail(err, "--rdzv-backend: muster has static and c10d, and no '%s'", t->backend);
    return hint(err, "use c10d, with one of the job's hosts as --rdzv-endpoint");
}

bool torchrun_check_not_awaited(const struct options *o, struct error *err)
{
    const char *nodes = env_get(o->environment, "PET_NNODES");
    const struct origin *list = options_origin(o, "-H"), *file = options_origin(o, "--hostfile");
    const char *colon = nodes ? strchr(nodes, ':') : NULL;

    if (!nodes || !*nodes || span_is(span_trim(span_of(colon ? colon + 1 : nodes)), "1"))
        return true;
    if (o->torchrun.called || o->join || o->dry_run || o->doctor ||
        (list && list->level == FROM_COMMAND_LINE) || (file && file->level == FROM_COMMAND_LINE))
        return true;
    /* A rank has merely inherited PET_NNODES, and may start a job of its own. */
    if (env_get(o->environment, "MUSTER_RANK") || env_get(o->environment, "TORCHELASTIC_RUN_ID"))
        return true;
    fail(err,
         "PET_NNODES=%s says that other hosts run this command too, and it would not meet them",
         nodes);
    return hint(err, "`muster --as=torchrun --no-python PROGRAM` follows PET_*; or give --join, or "
                     "unset PET_NNODES for a job of this host's own");
}
