#include "tree/recent.h"

enum { RECENT_BYTES_MAX = 1 << 20 };

void recent_add(struct buf *recent, const struct message *m)
{
    struct reader r = reader_of(buf_span(recent));

    while (r.rest.len > RECENT_BYTES_MAX)
        reader_bytes(&r);
    buf_consume(recent, recent->len - r.rest.len);
    message_encode(m, recent);
}

bool recent_next(struct reader *r, struct message *m)
{
    return reader_more(r) && message_decode(m, reader_bytes(r));
}
