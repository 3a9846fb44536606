#include "pmi/pending.h"

struct queue {
    struct buf key;
    struct list requests;
    enum event_kind kind;
    uint32_t world;
    struct list_link in_service;
};

struct pending {
    struct list_link in_queue, in_client, in_timed;
    struct queue *queue;
    struct pmi_client *client;
    resume_fn *resume;
    struct buf note;
    resume_fn *expired; /* NULL unless the request has a deadline */
    uint64_t deadline;
};

static struct buf key_of(struct pmi_event event)
{
    struct buf key = {0};

    buf_u8(&key, event.kind);
    buf_u32(&key, event.world);
    buf_add(&key, event.key);
    return key;
}

static struct queue *find_queue(const struct pmi *pmi, struct pmi_event event)
{
    if (pmi->queues.count == 0)
        return NULL;

    struct buf key = key_of(event);
    struct queue *queue = table_get(&pmi->queues, buf_span(&key));
    buf_fini(&key);
    return queue;
}

bool pending_add(struct pmi_client *c, struct pmi_event event, resume_fn *resume, struct span note,
                 struct error *err)
{
    struct queue *queue = find_queue(c->pmi, event);
    struct pmi_rank *r = c->rank;

    if (r->waits == RANK_WAITS_MAX || r->wait_bytes > RANK_DATA_MAX)
        return fail(err, "it has more requests open than the limit of %d, or %d MiB",
                    RANK_WAITS_MAX, RANK_DATA_MAX >> 20);
    if (!queue) {
        queue = NEW(struct queue);
        *queue = (struct queue){.key = key_of(event), .kind = event.kind, .world = event.world};
        table_put(&c->pmi->queues, buf_span(&queue->key), queue);
        list_append(&c->pmi->pending, &queue->in_service);
    }

    struct pending *p = NEW(struct pending);
    *p = (struct pending){.queue = queue, .client = c, .resume = resume};
    buf_add(&p->note, note);
    list_append(&queue->requests, &p->in_queue);
    list_append(&c->pending, &p->in_client);
    r->waits++;
    r->fences += event.kind == EVENT_FENCE;
    r->wait_bytes += queue->key.len + note.len;
    return true;
}

static void pending_free(struct pending *p)
{
    struct pmi_rank *r = p->client->rank;

    r->waits--;
    r->fences -= p->queue->kind == EVENT_FENCE;
    r->wait_bytes -= p->queue->key.len + p->note.len;
    list_remove(&p->queue->requests, &p->in_queue);
    list_remove(&p->client->pending, &p->in_client);
    if (p->expired)
        list_remove(&p->client->pmi->timed, &p->in_timed);
    buf_fini(&p->note);
    free(p);
}

/* Resumes every request in QUEUE with RESULT, and frees the queue. */
static void close_queue(struct pmi *pmi, struct queue *queue, struct span result)
{
    table_remove(&pmi->queues, buf_span(&queue->key));
    list_remove(&pmi->pending, &queue->in_service);
    LIST_FOR_EACH (p, &queue->requests, struct pending, in_queue) {
        p->resume(p->client, buf_span(&p->note), result);
        pmi->ops->output(p->client->handle);
        pending_free(p);
    }
    buf_fini(&queue->key);
    free(queue);
}

bool pending_exists(const struct pmi *pmi, struct pmi_event event)
{
    return find_queue(pmi, event);
}

void pending_resume(struct pmi *pmi, struct pmi_event event, struct span result)
{
    struct queue *queue = find_queue(pmi, event);

    if (queue)
        close_queue(pmi, queue, result);
}

void pending_resume_world(struct pmi *pmi, uint32_t world)
{
    LIST_FOR_EACH (queue, &pmi->pending, struct queue, in_service)
        if (queue->world == world)
            close_queue(pmi, queue, NO_BYTES);
}

static struct span event_key(const struct queue *queue)
{
    struct span key = buf_span(&queue->key);

    span_take(&key, sizeof(uint8_t) + sizeof queue->world);
    return key;
}

void pending_visit(struct pmi *pmi, enum event_kind kind,
                   void (*visit)(struct pmi *pmi, struct pmi_event event))
{
    LIST_FOR_EACH (queue, &pmi->pending, struct queue, in_service)
        if (queue->kind == kind)
            visit(pmi, (struct pmi_event){kind, queue->world, event_key(queue)});
}

static void withdraw(struct pending *p)
{
    struct pmi *pmi = p->client->pmi;
    struct queue *queue = p->queue;

    pending_free(p);
    if (queue->requests.count == 0)
        close_queue(pmi, queue, NO_BYTES);
}

void pending_cancel(struct pmi_client *c)
{
    LIST_FOR_EACH (p, &c->pending, struct pending, in_client)
        withdraw(p);
}

static void wake_by(struct pmi *pmi, uint64_t deadline)
{
    if (pmi->alarm && pmi->alarm <= deadline)
        return;
    pmi->alarm = deadline;
    pmi->ops->set_alarm(pmi->ctx, deadline);
}

void pending_limit(struct pmi_client *c, uint32_t seconds, resume_fn *expired)
{
    struct pmi *pmi = c->pmi;

    if (!seconds || !pmi->ops->now)
        return;

    struct pending *p = LIST_ITEM(c->pending.last, struct pending, in_client);
    p->expired = expired;
    p->deadline = pmi->ops->now(pmi->ctx) + seconds * UINT64_C(1000);
    list_append(&pmi->timed, &p->in_timed);
    wake_by(pmi, p->deadline);
}

void pending_expire(struct pmi *pmi)
{
    uint64_t now = pmi->ops->now(pmi->ctx);

    pmi->alarm = 0;
    LIST_FOR_EACH (p, &pmi->timed, struct pending, in_timed) {
        if (p->deadline > now) {
            wake_by(pmi, p->deadline);
            continue;
        }
        p->expired(p->client, buf_span(&p->note), event_key(p->queue));
        pmi->ops->output(p->client->handle);
        withdraw(p);
    }
}
