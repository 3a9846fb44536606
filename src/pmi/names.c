#include "pmi/names.h"

#include "pmi/request.h"

struct entry {
    char *world_name;
    uint32_t rank;
    bool once;
    struct buf value;
};

struct lookup {
    struct list_link link;
    struct message request; /* only the header is valid; the body has been freed */
    struct buf keys;
};

enum { BOOKKEEPING = 128 };

static void entry_free(void *entry)
{
    buf_fini(&((struct entry *)entry)->value);
    free(((struct entry *)entry)->world_name);
    free(entry);
}

static void lookup_free(struct names *names, struct lookup *l)
{
    names->bytes -= l->keys.len + BOOKKEEPING;
    list_remove(&names->lookups, &l->link);
    buf_fini(&l->keys);
    free(l);
}

void names_fini(struct names *names)
{
    for (struct list_link *at = names->lookups.first, *next; at; at = next) {
        next = at->next;
        lookup_free(names, LIST_ITEM(at, struct lookup, link));
    }
    table_fini(&names->entries, entry_free);
}

void names_forget_world(struct names *names, uint32_t world)
{
    LIST_FOR_EACH (l, &names->lookups, struct lookup, link)
        if (l->request.world == world)
            lookup_free(names, l);
}

static void reply(const struct names *names, const struct message *q, bool success,
                  struct span rest)
{
    message_send(names->sender, &(struct message){.type = MSG_REPLY,
                                                  .world = q->world,
                                                  .host = q->host,
                                                  .reply = {q->request.ticket, success, rest}});
}

static bool forget(struct names *names, struct span key)
{
    struct entry *e = table_remove(&names->entries, key);

    if (!e)
        return false;
    names->bytes -= key.len + e->value.len + BOOKKEEPING;
    entry_free(e);
    return true;
}

/* If all of KEYS are published, answers the request Q and returns true. */
static bool try_lookup(struct names *names, const struct message *q, struct span keys)
{
    struct buf found = {0};

    for (struct reader r = reader_of(keys); reader_more(&r);)
        if (!table_get(&names->entries, reader_bytes(&r)))
            return false;
    for (struct reader r = reader_of(keys); reader_more(&r) && found.len < NAMES_MAX;) {
        struct span key = reader_bytes(&r);
        const struct entry *e = table_get(&names->entries, key);

        if (!e)
            continue; /* the key was asked for twice, and could be read only once */
        buf_text(&found, e->world_name);
        buf_u32(&found, e->rank);
        buf_bytes(&found, key);
        buf_bytes(&found, buf_span(&e->value));
        if (e->once)
            forget(names, key);
    }
    reply(names, q, true, buf_span(&found));
    buf_fini(&found);
    return true;
}

/* Drops a lookup that has timed out. If it stayed, it could consume a read-once name that a later
 * lookup needs. */
static void withdraw(struct names *names, const struct message *q)
{
    LIST_FOR_EACH (l, &names->lookups, struct lookup, link)
        if (l->request.host == q->host && l->request.request.ticket == q->request.ticket)
            lookup_free(names, l);
}

static void lookup(struct names *names, const struct message *q, struct reader *r)
{
    uint8_t mode = reader_u8(r);

    if (mode == LOOKUP_WITHDRAW) {
        withdraw(names, q);
        return;
    }
    if (try_lookup(names, q, r->rest))
        return;
    if (mode == LOOKUP_NOW || names->bytes > NAMES_MAX) {
        reply(names, q, false, NO_BYTES);
        return;
    }

    struct lookup *l = NEW(struct lookup);
    l->request = *q;
    buf_add(&l->keys, r->rest);
    list_append(&names->lookups, &l->link);
    names->bytes += l->keys.len + BOOKKEEPING;
}

static void publish(struct names *names, const struct message *q, const char *world_name,
                    struct reader *r)
{
    bool once = reader_u8(r), success = true;

    while (reader_more(r)) {
        struct span key = reader_bytes(r), value = reader_bytes(r);

        if (r->failed || table_get(&names->entries, key) || names->bytes > NAMES_MAX) {
            success = false;
            continue;
        }

        struct entry *e = NEW(struct entry);
        *e = (struct entry){
            .world_name = xstrdup(world_name), .rank = q->request.rank, .once = once};
        buf_add(&e->value, value);
        table_put(&names->entries, key, e);
        names->bytes += key.len + value.len + BOOKKEEPING;
    }
    reply(names, q, success, NO_BYTES);

    for (struct list_link *at = names->lookups.first, *next; at; at = next) {
        struct lookup *l = LIST_ITEM(at, struct lookup, link);

        next = at->next;
        if (try_lookup(names, &l->request, buf_span(&l->keys)))
            lookup_free(names, l);
    }
}

bool names_serve(struct names *names, const struct message *q, const char *world_name)
{
    struct reader r = reader_of(q->request.body);
    bool success = true;

    if (q->request.kind == REQUEST_PUBLISH) {
        publish(names, q, world_name, &r);
    } else if (q->request.kind == REQUEST_LOOKUP) {
        lookup(names, q, &r);
    } else if (q->request.kind == REQUEST_CATCH_UP) {
        reply(names, q, true, NO_BYTES);
    } else {
        while (reader_more(&r))
            success &= forget(names, reader_bytes(&r));
        reply(names, q, success, NO_BYTES);
    }
    return !r.failed;
}
