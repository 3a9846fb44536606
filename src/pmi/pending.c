#include "pmi/pending.h"

struct wait {
    struct list_link in_queue, in_client;
    struct list *queue;
    struct pmi_client *client;
    enum event event;
    resume_fn *resume;
    struct buf note;
    size_t cost;
};

static struct buf full_key(enum event event, struct span key)
{
    struct buf full = {0};

    buf_u8(&full, event);
    buf_add(&full, key);
    return full;
}

void wait_add(struct pmi_client *c, enum event event, struct span key, resume_fn *resume,
              struct span note)
{
    struct buf full = full_key(event, key);
    struct list *queue = table_get(&c->pmi->waits, buf_span(&full));
    struct wait *w = NEW(struct wait);

    if (!queue) {
        queue = NEW(struct list);
        table_put(&c->pmi->waits, buf_span(&full), queue);
    }
    buf_fini(&full);

    *w = (struct wait){
        .queue = queue, .client = c, .event = event, .resume = resume, .cost = key.len + note.len};
    buf_add(&w->note, note);
    list_append(queue, &w->in_queue);
    list_append(&c->waits, &w->in_client);
    c->rank->waits++;
    c->rank->fences += event == EVENT_FENCE;
    c->rank->wait_bytes += w->cost;
}

static void wait_free(struct wait *w)
{
    struct pmi_rank *r = w->client->rank;

    r->waits--;
    r->fences -= w->event == EVENT_FENCE;
    r->wait_bytes -= w->cost;
    list_remove(w->queue, &w->in_queue);
    list_remove(&w->client->waits, &w->in_client);
    buf_fini(&w->note);
    free(w);
}

bool waits_exist(const struct pmi *pmi, enum event event, struct span key)
{
    struct buf full = full_key(event, key);
    bool exist = table_get(&pmi->waits, buf_span(&full));

    buf_fini(&full);
    return exist;
}

void waits_wake(struct pmi *pmi, enum event event, struct span key, struct span result)
{
    if (pmi->waits.count == 0)
        return;

    struct buf full = full_key(event, key);
    struct list *queue = table_remove(&pmi->waits, buf_span(&full));
    for (struct list_link *at = queue ? queue->first : NULL, *next; at; at = next) {
        struct wait *w = LIST_ITEM(at, struct wait, in_queue);

        next = at->next;
        w->resume(w->client, buf_span(&w->note), result);
        pmi->ops->output(w->client->handle);
        wait_free(w);
    }
    free(queue);
    buf_fini(&full);
}

void waits_cancel(struct pmi_client *c)
{
    for (struct list_link *at = c->waits.first, *next; at; at = next) {
        next = at->next;
        wait_free(LIST_ITEM(at, struct wait, in_client));
    }
}

void waits_fini(struct table *waits)
{
    table_fini(waits, free);
}
