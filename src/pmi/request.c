#include "pmi/request.h"

bool request_send(struct pmi_client *c, enum request_kind kind, struct span body, resume_fn *resume,
                  struct span note, struct error *err)
{
    uint32_t ticket = ++c->pmi->tickets;

    if (!pending_add(c, (struct pmi_event){EVENT_REPLY, .key = BYTES_OF(ticket)}, resume, note,
                     err))
        return false;
    store_send(c->pmi, &(struct message){.type = MSG_REQUEST,
                                         .world = c->rank->world->plan->id,
                                         .request = {.rank = c->rank->rank,
                                                     .ticket = ticket,
                                                     .kind = (uint8_t)kind,
                                                     .body = body}});
    return true;
}

void request_withdraw_lookup(const struct pmi_client *c, struct span key)
{
    struct reader r = reader_of(key);
    uint8_t mode = LOOKUP_WITHDRAW;
    uint32_t ticket;

    reader_copy(&r, &ticket, sizeof ticket);
    store_send(c->pmi, &(struct message){.type = MSG_REQUEST,
                                         .world = c->rank->world->plan->id,
                                         .request = {.rank = c->rank->rank,
                                                     .ticket = ticket,
                                                     .kind = REQUEST_LOOKUP,
                                                     .body = BYTES_OF(mode)}});
}

void request_take_reply(struct pmi *pmi, const struct msg_reply *reply)
{
    struct buf result = {0};

    buf_u8(&result, reply->success);
    buf_add(&result, reply->body);
    pending_resume(pmi, (struct pmi_event){EVENT_REPLY, .key = BYTES_OF(reply->ticket)},
                   buf_span(&result));
    buf_fini(&result);
}

void request_abort(const struct pmi_client *c, uint32_t code, struct span text)
{
    enum { ABORT_TEXT_MAX = 400 };

    store_send(c->pmi,
               &(struct message){MSG_ABORT, c->rank->world->plan->id,
                                 .abort = {c->rank->rank, code, span_take(&text, ABORT_TEXT_MAX)}});
}
