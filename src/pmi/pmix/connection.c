#include "pmi/pmix/connection.h"

#include "pmi/pmix/commands.h"
#include "pmi/pmix/reply.h"

enum {
    HANDSHAKE_MAX = 256 * 1024, /* libpmix 6 sends the command line in its handshake */
    REQUEST_MAX = 8 << 20,
    /* The wire format is not standardised, so only the versions of libpmix that are known to work
     * are accepted. */
    OLDEST_MAJOR = 2,
    NEWEST_MAJOR = 7,
};

static struct span c_string(struct reader *r)
{
    reader_require(r, span_has(r->rest, '\0'));
    return r->failed ? NO_BYTES : span_cut(&r->rest, '\0');
}

/* "4.2.2rc2" gives 0x040202. */
static uint32_t parse_version(struct span text)
{
    uint32_t version = 0;

    for (int i = 0; i < 3; i++) {
        struct span part = span_cut(&text, '.');
        uint32_t number = 0;

        part.len = MIN(part.len, 3);
        while (part.len && !span_u32(part, 255, &number))
            part.len--;
        version = version << 8 | number;
    }
    return version;
}

static bool handshake(struct pmi_client *c, struct span body, struct error *err)
{
    struct reader r = reader_of(body);

    c_string(&r);     /* the name of the security module */
    reader_bytes(&r); /* the module's credential, which proves nothing */
    if (reader_u8(&r) != 0)
        return fail(err, "it is a tool, and muster serves only ranks");

    const struct pmi_world *world = store_world_named(c->pmi, c_string(&r));
    uint32_t rank = reader_u32(&r);
    if (r.failed || !world || !(c->rank = store_local_rank(world, rank)))
        return fail(err, "it is not a rank of this job");

    struct span version = c_string(&r), encoding = c_string(&r);
    unsigned described = reader_u8(&r) != 1;
    version.len = MIN(version.len, 40);
    encoding.len = MIN(encoding.len, 40);
    c->version = parse_version(version);
    if (r.failed)
        return fail(err, "its handshake is malformed");
    if (c->version >> 16 < OLDEST_MAJOR || c->version >> 16 > NEWEST_MAJOR)
        return fail(err, "its libpmix is version '%.*s', and muster knows versions %d to %d",
                    SPAN_ARG(version), OLDEST_MAJOR, NEWEST_MAJOR);
    if (!span_is(encoding, "v21") || described)
        return fail(err, "libpmix %.*s wants the %s encoding '%.*s', and muster speaks plain 'v21'",
                    SPAN_ARG(version), described ? "described" : "plain", SPAN_ARG(encoding));
    c->rank->phase = PHASE_JOINED;
    c->rank->protocol = PROTOCOL_PMIX;
    return true;
}

enum step pmix_step(struct pmi_client *c, struct error *err)
{
    struct reader r = reader_of(buf_span(&c->in));
    uint32_t limit = c->rank ? REQUEST_MAX : HANDSHAKE_MAX, length;

    reader_u32(&r); /* the client's index */
    struct span tag = reader_take(&r, 4);
    if (c->rank)
        length = reader_u32(&r);
    else
        /* The handshake's length is in the host's byte order. */
        reader_copy(&r, &length, sizeof length);
    reader_u32(&r);
    if (length > limit) {
        fail(err, "a message of %u bytes is over the limit of %u", length, limit);
        return STEP_FAILED;
    }

    struct span body = reader_take(&r, length);
    if (r.failed)
        return STEP_MORE;
    buf_consume(&c->in, c->in.len - r.rest.len);
    if (c->rank)
        return pmix_serve(c, tag, body, err) ? STEP_DONE : STEP_FAILED;

    bool welcome = handshake(c, body, err);
    buf_u32(&c->out, (uint32_t)(welcome ? PMIX_SUCCESS : PMIX_BAD_CREDENTIAL));
    if (!welcome)
        return STEP_FAILED;
    buf_u32(&c->out, c->rank->local_rank);
    return STEP_DONE;
}
