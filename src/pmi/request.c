#include "pmi/request.h"

void request_encode(const struct request *q, struct buf *out)
{
    buf_u32(out, q->host);
    buf_u32(out, q->ticket);
    buf_u32(out, q->world);
    buf_u32(out, q->rank);
    buf_u8(out, q->kind);
    buf_add(out, q->body);
}

bool request_decode(struct request *q, struct reader *r)
{
    q->host = reader_u32(r);
    q->ticket = reader_u32(r);
    q->world = reader_u32(r);
    q->rank = reader_u32(r);
    q->kind = reader_u8(r);
    q->body = reader_rest(r);
    return !r->failed && q->kind <= REQUEST_SPAWN;
}

void request_start_reply(const struct request *q, bool success, struct buf *out)
{
    buf_u32(out, q->host);
    buf_u32(out, q->ticket);
    buf_u8(out, success);
}
