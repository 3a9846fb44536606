#include "pmi/pmi2.h"

#include "pmi/fence.h"
#include "pmi/fields.h"
#include "pmi/kvs.h"

enum {
    LENGTH_SIZE = 6,
    /* Small enough that the length of a reply that repeats the request still fits in six digits. */
    MESSAGE_MAX_BYTES = 262144,
};

/* HEAD is the start of the reply, which names the command and the client's thread. */
typedef bool handler(struct pmi_client *c, const struct fields *f, struct span head,
                     struct error *err);

static bool reply(struct pmi_client *c, struct span head, const char *fields, bool success)
{
    struct span tail = success ? SPAN("rc=0;") : SPAN("rc=1;errmsg=refused;");

    buf_printf(&c->out, "%-6zu", head.len + span_of(fields).len + tail.len);
    buf_add(&c->out, head);
    buf_puts(&c->out, fields);
    buf_add(&c->out, tail);
    return true;
}

static bool reply_take(struct pmi_client *c, struct span head, char *fields)
{
    reply(c, head, fields, true);
    free(fields);
    return true;
}

static bool reply_value(struct pmi_client *c, struct span head, bool found, struct span value)
{
    if (!found)
        return reply(c, head, "found=FALSE;", true);
    return reply_take(c, head, xformat("found=TRUE;value=%.*s;", SPAN_ARG(value)));
}

static bool on_fullinit(struct pmi_client *c, const struct fields *f, struct span head,
                        struct error *err)
{
    const struct world *plan = c->rank->world->plan;
    struct buf fields = {0};

    buf_printf(&fields, "pmi-version=2;pmi-subversion=0;rank=%u;size=%u;appnum=%u;", c->rank->rank,
               plan->size, c->rank->app);
    if (plan->parent_name)
        buf_printf(&fields, "spawner-jobid=%s;", plan->parent_name);
    buf_puts(&fields, "debugged=FALSE;pmiverbose=FALSE;");
    reply(c, head, buf_string(&fields), true);
    buf_fini(&fields);
    return true;
}

static bool on_job_getid(struct pmi_client *c, const struct fields *f, struct span head,
                         struct error *err)
{
    return reply_take(c, head, xformat("jobid=%s;", c->rank->world->name));
}

static bool on_kvs_put(struct pmi_client *c, const struct fields *f, struct span head,
                       struct error *err)
{
    return kvs_put(c, fields_get(f, "key"), fields_get(f, "value"), err) &&
           reply(c, head, "", true);
}

static void fenced(struct pmi_client *c, struct span head, struct span result)
{
    reply(c, head, "", true);
}

static bool on_kvs_fence(struct pmi_client *c, const struct fields *f, struct span head,
                         struct error *err)
{
    return fence_enter(c, (struct fence_entry){0}, fenced, head, err);
}

static bool on_kvs_get(struct pmi_client *c, const struct fields *f, struct span head,
                       struct error *err)
{
    const struct pmi_world *named = store_world_named(c->pmi, fields_get(f, "jobid"));
    struct span value;
    bool found = kvs_get(named ? named : c->rank->world, fields_get(f, "key"), &value);

    return reply_value(c, head, found, value);
}

static bool on_getjobattr(struct pmi_client *c, const struct fields *f, struct span head,
                          struct error *err)
{
    if (!span_is(fields_get(f, "key"), "universeSize"))
        return on_kvs_get(c, f, head, err);
    return reply_take(c, head, xformat("found=TRUE;value=%u;", c->rank->world->plan->universe));
}

static bool on_putnodeattr(struct pmi_client *c, const struct fields *f, struct span head,
                           struct error *err)
{
    return kvs_put_on_host(c, fields_get(f, "key"), fields_get(f, "value"), err) &&
           reply(c, head, "", true);
}

static void node_attribute_put(struct pmi_client *c, struct span head, struct span value)
{
    reply_value(c, head, true, value);
}

static bool on_getnodeattr(struct pmi_client *c, const struct fields *f, struct span head,
                           struct error *err)
{
    struct span key = fields_get(f, "key"), value;
    bool found = kvs_get_on_host(c->rank->world, key, &value);

    if (!found && span_is_nocase(fields_get(f, "wait"), "true"))
        return kvs_await_on_host(c, key, node_attribute_put, head, err);
    return reply_value(c, head, found, value);
}

static void name_served(struct pmi_client *c, struct span head, struct span result)
{
    struct span port;

    if (!fields_name_result(result, &port))
        reply(c, head, "found=FALSE;", false);
    else if (port.len) /* libpmi2 and MPICH read different fields, so both are sent */
        reply_take(c, head,
                   xformat("found=TRUE;value=%.*s;port=%.*s;", SPAN_ARG(port), SPAN_ARG(port)));
    else
        reply(c, head, "", true);
}

static bool on_name(struct pmi_client *c, const struct fields *f, struct span head,
                    struct error *err)
{
    struct span command = fields_get(f, "cmd");
    enum request_kind kind = span_is(command, "name-publish")  ? REQUEST_PUBLISH
                             : span_is(command, "name-lookup") ? REQUEST_LOOKUP
                                                               : REQUEST_UNPUBLISH;

    return fields_request_name(c, kind, fields_get(f, "name"), fields_get(f, "port"), name_served,
                               head, err);
}

static void spawned(struct pmi_client *c, struct span head, struct span result)
{
    struct reader r = reader_of(result);
    bool success = reader_u8(&r);

    if (success)
        reply_take(c, head, xformat("jobid=%.*s;", SPAN_ARG(r.rest)));
    else
        reply(c, head, "", false);
}

/* Values are stored and returned as they came, with each ';' doubled. Only a program's arguments
 * leave PMI-2, so only they are unescaped. */
static bool on_spawn(struct pmi_client *c, const struct fields *f, struct span head,
                     struct error *err)
{
    for (size_t i = 0; i < f->count; i++) {
        struct span *value = &f->v[i].value;
        char *text = (char *)value->ptr;
        size_t length = 0;

        if (span_among(f->v[i].key, "pp*"))
            continue;
        for (size_t at = 0; at < value->len; at += text[length++] == ';' ? 2 : 1)
            text[length] = text[at];
        value->len = length;
    }
    return fields_request_spawn(c, f, spawned, head, err);
}

/* Any rank may read any world's store, so connecting and disconnecting need no work. */
static bool on_job_connect(struct pmi_client *c, const struct fields *f, struct span head,
                           struct error *err)
{
    return reply(c, head, "kvscopy=FALSE;", store_world_named(c->pmi, fields_get(f, "jobid")));
}

static bool on_abort(struct pmi_client *c, const struct fields *f, struct span head,
                     struct error *err)
{
    uint32_t code = 1; /* libpmi2 sends no exit code */

    span_u32(fields_get(f, "exitcode"), UINT32_MAX, &code);
    request_abort(c, code, fields_get(f, "msg"));
    return true;
}

static bool on_finalize(struct pmi_client *c, const struct fields *f, struct span head,
                        struct error *err)
{
    c->rank->phase = PHASE_FINALIZED;
    /* A wrapper script may run another MPI program on this connection, which starts in PMI-1. */
    c->protocol = PROTOCOL_PMI1;
    return reply(c, head, "", true);
}

static const struct {
    const char *names;
    handler *handle;
} commands[] = {
    {"kvs-get", on_kvs_get},
    {"kvs-put", on_kvs_put},
    {"kvs-fence", on_kvs_fence},
    {"fullinit", on_fullinit},
    {"job-getid", on_job_getid},
    {"info-getjobattr", on_getjobattr},
    {"info-putnodeattr", on_putnodeattr},
    {"info-getnodeattr", on_getnodeattr},
    {"name-publish name-lookup name-unpublish", on_name},
    {"spawn", on_spawn},
    {"job-connect job-disconnect", on_job_connect},
    {"abort", on_abort},
    {"finalize", on_finalize},
};

static void split_fields(struct span text, struct fields *f)
{
    while (text.len) {
        size_t length = 0;

        while (length < text.len) {
            bool doubled = length + 1 < text.len && text.ptr[length + 1] == ';';

            if (text.ptr[length] == ';' && !doubled)
                break;
            length += text.ptr[length] == ';' ? 2 : 1;
        }
        fields_add(f, span_take(&text, length));
        span_take(&text, 1);
    }
}

static bool dispatch(struct pmi_client *c, struct span text, struct error *err)
{
    struct fields f = {0};
    struct buf head = {0};
    handler *handle = NULL;

    split_fields(text, &f);

    struct span name = fields_get(&f, "cmd"), thread = fields_get(&f, "thrid");
    for (size_t i = 0; !handle && i < LENGTH(commands); i++)
        if (span_among(name, commands[i].names))
            handle = commands[i].handle;
    name.len = MIN(name.len, 60);
    buf_printf(&head, "cmd=%.*s-response;", SPAN_ARG(name));
    if (thread.len)
        buf_printf(&head, "thrid=%.*s;", SPAN_ARG(thread));

    bool served = handle ? handle(c, &f, buf_span(&head), err)
                         : fail(err, "unknown command '%.*s'", SPAN_ARG(name));
    buf_fini(&head);
    fields_fini(&f);
    return served;
}

enum step pmi2_step(struct pmi_client *c, struct error *err)
{
    struct reader r = reader_of(buf_span(&c->in));
    struct span digits = reader_take(&r, LENGTH_SIZE);
    uint32_t length;

    if (r.failed)
        return STEP_MORE;
    if (!span_u32(span_trim(digits), MESSAGE_MAX_BYTES, &length)) {
        fail(err, "'%.*s' is not a length up to the limit of %d bytes", SPAN_ARG(digits),
             MESSAGE_MAX_BYTES);
        return STEP_FAILED;
    }

    struct span text = reader_take(&r, length);
    if (r.failed)
        return STEP_MORE;
    buf_consume(&c->in, LENGTH_SIZE + length);
    if (span_has(text, '\0')) {
        fail(err, "it holds a NUL byte");
        return STEP_FAILED;
    }
    return dispatch(c, text, err) ? STEP_DONE : STEP_FAILED;
}
