#include "pmi/pmix/reply.h"

#include "pmi/pmix/codec.h"

enum { COMMAND_NOTIFY = 12 };

#define EVENT_TAG SPAN("\0\0\0\0")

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

void pmix_send_death(struct pmi_client *c, const char *world, uint32_t rank)
{
    struct buf event = {0};

    buf_u8(v21_add_item(&event), COMMAND_NOTIFY);
    buf_u32(v21_add_item(&event), (uint32_t)PMIX_DIED);
    v21_add_proc(v21_add_item(&event), world, rank);
    v21_add_list(&event, 1);
    v21_add_proc(v21_add_info(&event, "pmix.evproc", V21_PROC), world, rank);
    pmix_send(c, EVENT_TAG, buf_span(&event));
    buf_fini(&event);
}
