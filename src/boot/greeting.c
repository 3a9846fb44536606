#include "boot/greeting.h"

#include "base/version.h"

void greeting_encode(struct greeting g, struct buf *out)
{
    buf_text(out, MUSTER_VERSION);
    buf_text(out, muster_build);
    buf_bytes(out, g.job_id);
    buf_bytes(out, g.name);
    buf_u32(out, g.nodes);
    buf_u32(out, g.node_rank);
    buf_u32(out, g.slots);
    buf_u32(out, g.attempts);
    buf_u8(out, g.was_spare);
}

bool greeting_decode(struct greeting *g, struct span frame, struct error *err)
{
    struct reader r = reader_of(frame);

    *g = (struct greeting){.version = reader_bytes(&r)};
    g->build = reader_bytes(&r);
    if (!r.failed && !span_is(g->build, muster_build)) {
        fail(err, "muster %.*s (build %.*s) cannot talk to muster %s (build %s)",
             SPAN_ARG(g->version), SPAN_ARG(g->build), MUSTER_VERSION, muster_build);
        return hint(err, "use the same muster file on every host");
    }
    g->job_id = reader_bytes(&r);
    g->name = reader_bytes(&r);
    g->nodes = reader_u32(&r);
    g->node_rank = reader_u32(&r);
    g->slots = reader_u32(&r);
    g->attempts = reader_u32(&r);
    g->was_spare = reader_u8(&r);
    return reader_done(&r) || fail(err, "the greeting is malformed");
}

void admission_send(struct link *link, enum admission admission, const struct error *why)
{
    struct buf frame = {0};

    buf_u8(&frame, admission);
    if (why)
        error_encode(why, &frame);
    link_send(link, NO_BYTES, buf_span(&frame));
    buf_fini(&frame);
}

void admission_send_invitation(struct link *link, uint32_t host, struct span contact)
{
    struct buf head = {0};

    buf_u8(&head, ADMISSION_INVITED);
    buf_u32(&head, host);
    link_send(link, buf_span(&head), contact);
    link_flush(link);
    buf_fini(&head);
}

void admission_send_last(struct link *link, enum admission admission, const struct error *why)
{
    admission_send(link, admission, why);
    link_flush(link);
    link_free(link);
}

enum admission admission_decode(struct span frame, struct error *why)
{
    struct reader r = reader_of(frame);
    uint8_t admission = reader_u8(&r);

    if (!r.failed && (admission <= ADMISSION_WAIT || admission == ADMISSION_SPARE ||
                      admission == ADMISSION_INVITED))
        return admission;
    error_decode(why, &r);
    if (!r.failed && admission == ADMISSION_OVER)
        return admission;
    if (r.failed || why->status == 0)
        fail(why, "the answer is malformed");
    return admission == ADMISSION_LATER ? ADMISSION_LATER : ADMISSION_REFUSED;
}
