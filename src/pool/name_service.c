#include "pool/name_service.h"

#include "placement/world.h"

struct published {
    struct list_link link;
    struct publisher *by;
    struct buf name;
};

struct publisher {
    uint32_t job;
    struct list names;
};

static void drop(struct name_service *s, struct published *p)
{
    list_remove(&p->by->names, &p->link);
    table_remove(&s->publishers, buf_span(&p->name));
    buf_fini(&p->name);
    free(p);
}

static void drop_if_gone(struct name_service *s, struct span name)
{
    struct published *p = table_get(&s->publishers, name);

    if (p && !table_get(&s->names.entries, name))
        drop(s, p);
}

/* Only a lookup's reply has a body. */
static void send_reply(void *ctx, const struct message *m)
{
    struct name_service *s = ctx;

    for (struct reader r = reader_of(m->reply.body); m->reply.body.len && reader_more(&r);) {
        reader_bytes(&r);
        reader_u32(&r);

        struct span name = reader_bytes(&r);
        const struct published *p = table_get(&s->publishers, name);
        reader_bytes(&r);
        if (p && p->by->job != job_of(m->world))
            s->found(s->ctx, job_of(m->world), p->by->job);
        drop_if_gone(s, name);
    }
    if (m->host != NO_HOST)
        message_send(s->tree, m);
}

void name_service_init(struct name_service *s, struct sender tree,
                       void (*found)(void *ctx, uint32_t seeker, uint32_t publisher), void *ctx)
{
    *s =
        (struct name_service){.tree = tree, .found = found, .ctx = ctx, .names = {{send_reply, s}}};
}

static void publisher_free(void *ctx)
{
    LIST_FOR_EACH (p, &((struct publisher *)ctx)->names, struct published, link) {
        buf_fini(&p->name);
        free(p);
    }
    free(ctx);
}

void name_service_fini(struct name_service *s)
{
    names_fini(&s->names);
    table_fini(&s->publishers, NULL);
    table_fini(&s->by_job, publisher_free);
}

static void note_publisher(struct name_service *s, uint32_t job, struct span name)
{
    struct publisher *by = table_get(&s->by_job, BYTES_OF(job));

    if (table_get(&s->publishers, name))
        return;
    if (!by) {
        by = NEW(struct publisher);
        by->job = job;
        table_put(&s->by_job, BYTES_OF(job), by);
    }

    struct published *p = NEW(struct published);
    p->by = by;
    buf_add(&p->name, name);
    list_append(&by->names, &p->link);
    table_put(&s->publishers, name, p);
}

bool name_service_take(struct name_service *s, const struct message *q, const char *world_name)
{
    bool publishes = q->request.kind == REQUEST_PUBLISH;
    struct reader names = reader_of(q->request.body);

    if (publishes)
        reader_u8(&names);
    /* This must come before names_serve, which answers a waiting lookup at once. */
    for (struct reader r = names; publishes && reader_more(&r); reader_bytes(&r))
        note_publisher(s, job_of(q->world), reader_bytes(&r));

    bool valid = names_serve(&s->names, q, world_name);
    while (q->request.kind != REQUEST_LOOKUP && reader_more(&names)) {
        drop_if_gone(s, reader_bytes(&names));
        if (publishes)
            reader_bytes(&names);
    }
    return valid;
}

void name_service_unpublish_all(struct name_service *s, uint32_t job)
{
    struct publisher *by = table_remove(&s->by_job, BYTES_OF(job));
    struct buf body = {0};

    if (!by)
        return;
    LIST_FOR_EACH (p, &by->names, struct published, link) {
        buf_bytes(&body, buf_span(&p->name));
        drop(s, p);
    }
    free(by);
    names_serve(&s->names,
                &(struct message){.type = MSG_REQUEST,
                                  .world = job,
                                  .host = NO_HOST,
                                  .request = {.kind = REQUEST_UNPUBLISH, buf_span(&body)}},
                "");
    buf_fini(&body);
}
