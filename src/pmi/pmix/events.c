#include "pmi/pmix/events.h"

enum {
    COMMAND_NOTIFY = 12,
    CODE_DIED = -200, /* the process ended without finalizing */
    EVENT_MAX = 65536,
    EVENTS_KEPT = 256, /* the most events from ranks that are kept for handlers registered later */
    CODES_MAX = 4096,  /* the most event codes that one client may have handlers for */
};

enum range { RANGE_LAUNCHER = 1, RANGE_HOST, RANGE_WORLD, RANGE_CUSTOM = 6 };

#define EVENT_TAG SPAN("\0\0\0\0")

struct event {
    struct list_link link;
    const struct pmi_world *world;
    uint32_t rank, count; /* the source rank; a death is sent once for each of COUNT ranks */
    uint32_t serial;      /* a death's serial number; 0 for an event that a rank raised */
    uint32_t code;
    uint8_t range;
    struct buf infos; /* the encoded list of infos, for an event that a rank raised */
};

static struct span infos_of(const struct event *e)
{
    struct reader r = reader_of(buf_span(&e->infos));

    return v21_infos(&r);
}

/* Whether SELF is among TARGETS, an encoded value that is one proc or an array of procs. */
static bool is_target(const struct pmi_rank *self, struct span targets)
{
    struct reader r = reader_of(targets);
    unsigned type = reader_u16(&r);

    if (type == V21_ARRAY) {
        type = reader_u16(&r);
        v21_number(&r);
    }
    while (type == V21_PROC && reader_more(&r)) {
        bool same_world = span_is(v21_string(&r), self->world->name);
        uint32_t rank = reader_u32(&r);

        if (same_world && (rank == self->rank || rank == V21_WHOLE_JOB))
            return true;
    }
    return false;
}

/* Whether R should get E. The rank that raised E is left out, since libpmix delivers to it
 * directly. */
static bool is_in_range(const struct pmi_rank *r, const struct event *e)
{
    struct span targets;

    if (!store_same_attempt(r->world, e->world) ||
        (!e->serial && r->world == e->world && r->rank == e->rank))
        return false;
    if (e->range == RANGE_CUSTOM)
        return v21_find(infos_of(e), "pmix.evrange", &targets) && is_target(r, targets);
    return e->range != RANGE_WORLD || r->world == e->world;
}

static bool is_wanted(const struct pmi_client *c, const struct event *e)
{
    return (table_get(&c->event_codes, BYTES_OF(e->code)) ||
            (c->has_default_handler && !v21_flag(infos_of(e), "pmix.evnondef"))) &&
           is_in_range(c->rank, e);
}

static void send_event(struct pmi_client *c, const struct event *e)
{
    struct buf body = {0};

    for (uint32_t rank = e->rank; rank - e->rank < e->count; rank++, buf_clear(&body)) {
        buf_u8(v21_add_item(&body), COMMAND_NOTIFY);
        buf_u32(v21_add_item(&body), e->code);
        v21_add_proc(v21_add_item(&body), e->world->name, rank);
        if (e->serial) {
            v21_add_list(&body, 1);
            v21_add_proc(v21_add_info(&body, "pmix.evproc", V21_PROC), e->world->name, rank);
        }
        buf_add(&body, buf_span(&e->infos));
        pmix_send(c, EVENT_TAG, buf_span(&body));
    }
    buf_fini(&body);
}

static void forget(struct pmi *pmi, struct event *e)
{
    list_remove(e->serial ? &pmi->deaths : &pmi->events, &e->link);
    buf_fini(&e->infos);
    free(e);
}

static void announce_take(struct pmi *pmi, struct event *e)
{
    list_append(e->serial ? &pmi->deaths : &pmi->events, &e->link);
    LIST_FOR_EACH (c, &pmi->clients, struct pmi_client, link) {
        if (is_wanted(c, e)) {
            send_event(c, e);
            pmi->ops->output(c->handle);
        }
    }
    if (pmi->events.count > EVENTS_KEPT)
        forget(pmi, LIST_ITEM(pmi->events.first, struct event, link));
}

bool events_announce_death(struct pmi *pmi, const struct pmi_world *w, struct msg_death death)
{
    LIST_FOR_EACH (known, &pmi->deaths, struct event, link)
        if (known->world == w && known->serial == death.serial)
            return false;

    struct event *e = NEW(struct event);
    *e = (struct event){.world = w,
                        .rank = death.rank,
                        .count = death.count,
                        .serial = death.serial,
                        .code = (uint32_t)CODE_DIED};
    announce_take(pmi, e);
    return true;
}

/* The payload is the source's rank, followed by that rank's request: the event's code, range and
 * infos. */
bool events_take_notify(struct pmi *pmi, const struct message *m)
{
    struct reader r = reader_of(m->payload);
    struct event taken = {.world = store_world(pmi, m->world), .count = 1};

    taken.rank = reader_u32(&r);
    taken.code = reader_u32(v21_item(&r));
    taken.range = reader_u8(v21_item(&r));

    struct span infos = r.rest;
    v21_infos(&r);
    if (r.failed || !taken.world)
        return !r.failed;

    struct event *e = NEW(struct event);
    *e = taken;
    buf_add(&e->infos, span_take(&infos, infos.len - r.rest.len));
    announce_take(pmi, e);
    return true;
}

void events_forget_world(struct pmi *pmi, const struct pmi_world *w)
{
    LIST_FOR_EACH (e, &pmi->deaths, struct event, link)
        if (e->world == w)
            forget(pmi, e);
    LIST_FOR_EACH (e, &pmi->events, struct event, link)
        if (e->world == w)
            forget(pmi, e);
}

bool pmix_notify(struct call *call)
{
    struct pmi_client *c = call->client;
    struct span request = call->r.rest;

    reader_u32(v21_item(&call->r));

    uint8_t range = reader_u8(v21_item(&call->r));
    v21_infos(&call->r);
    if (call->r.failed)
        return true;
    if (request.len > EVENT_MAX)
        return fail(call->err, "its event is over the limit of %d bytes", EVENT_MAX);
    if (!store_charge(c->rank, request.len, call->err))
        return false;
    buf_u32(&call->body, c->rank->rank);
    buf_add(&call->body, request);

    struct message m = {MSG_EVENT, c->rank->world->plan->id, .payload = buf_span(&call->body)};
    if (range == RANGE_HOST)
        events_take_notify(c->pmi, &m);
    else if (range != RANGE_LAUNCHER)
        store_send(c->pmi, &m);
    return call_succeed(call);
}

struct missed {
    const struct event **v;
    size_t count;
};

static void add_missed(const struct pmi_client *c, const struct list *events, struct missed *missed)
{
    LIST_FOR_EACH (e, events, struct event, link)
        if (!is_wanted(c, e))
            *PUSH(missed->v, missed->count) = e;
}

/* An empty list of codes registers a default handler. The reply is sent before any earlier events,
 * since libpmix installs the handler only when the reply arrives. */
bool pmix_register_events(struct call *call)
{
    struct pmi_client *c = call->client;
    uint32_t count = v21_list(&call->r);
    struct missed missed = {0};

    if (call->r.failed)
        return true;
    if (c->event_codes.count + count > CODES_MAX)
        return fail(call->err, "it has handlers for more events than the limit of %d", CODES_MAX);
    add_missed(c, &c->pmi->deaths, &missed);
    add_missed(c, &c->pmi->events, &missed);
    c->has_default_handler |= count == 0;
    while (count--) {
        uint32_t code = reader_u32(&call->r);

        table_put(&c->event_codes, BYTES_OF(code), c);
    }
    call_succeed(call);
    for (size_t i = 0; i < missed.count; i++)
        if (is_wanted(c, missed.v[i]))
            send_event(c, missed.v[i]);
    free(missed.v);
    return true;
}
