#include "pmi/pmix/reply.h"

static void add_header(struct pmi_client *c, struct span tag, size_t length)
{
    buf_u32(&c->out, 0);
    buf_add(&c->out, tag);
    buf_u32(&c->out, (uint32_t)length);
    buf_u32(&c->out, 0);
}

void pmix_send(struct pmi_client *c, struct span tag, struct span body)
{
    add_header(c, tag, body.len);
    buf_add(&c->out, body);
}

void pmix_reply(struct pmi_client *c, struct span tag, enum pmix_status status, struct span rest)
{
    add_header(c, tag, 8 + rest.len);
    buf_u32(&c->out, 1);
    buf_u32(&c->out, (uint32_t)status);
    buf_add(&c->out, rest);
}
