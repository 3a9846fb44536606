#include "link/codec.h"

enum codec_result record_take(struct buf *in, size_t most, struct span *record, struct error *err)
{
    struct reader r = reader_of(buf_span(in));
    size_t length = reader_u16(&r);

    if (length > most) {
        fail(err, "a frame of %zu bytes is over the limit of %zu", length, most);
        return CODEC_BROKEN;
    }
    *record = reader_take(&r, length);
    if (r.failed)
        return CODEC_MORE;
    buf_consume(in, 2 + length);
    return CODEC_FRAME;
}

void record_add(struct buf *out, struct span head, struct span body)
{
    buf_u16(out, (unsigned)(head.len + body.len));
    buf_add(out, head);
    buf_add(out, body);
}

static enum codec_result plain_open(struct codec *c, struct buf *in, struct buf *out,
                                    struct span *frame, struct error *err)
{
    return record_take(in, FRAME_MAX, frame, err);
}

static void plain_seal(struct codec *c, struct span head, struct span body, struct buf *out)
{
    record_add(out, head, body);
}

static void plain_free(struct codec *c)
{
    free(c);
}

struct codec *codec_plain(void)
{
    struct codec *c = NEW(struct codec);

    *c = (struct codec){.open = plain_open, .seal = plain_seal, .free = plain_free, .ready = true};
    return c;
}
