#include "pmi/torch_store.h"

#include <inttypes.h>
#include <stdio.h>

enum { REPLY_READY = 0, REPLY_NOT_READY = 1, REPLY_WAIT_OVER = 0, REPLY_WAIT_CANCELLED = 1 };

/* A key that has a value, a queue that is not empty, or clients that wait for it. */
struct entry {
    struct buf key, value;
    bool has_value;
    struct list_link in_values;
    struct buf queue; /* its items, as strings in the protocol's encoding */
    int64_t queue_length;
    struct list waits;
    size_t cost; /* what the entry counts for in memory_used */
};

struct torch_wait {
    struct list_link in_entry;
    struct torch_client *client;
    struct entry *entry; /* NULL once the key has come */
};

static void set_cost(struct torch_store *store, size_t *cost, size_t new_cost)
{
    store->memory_used += new_cost - *cost;
    *cost = new_cost;
}

/* Frees the client's buffers if they are empty, and counts what they still hold. */
static void account_for_buffers(struct torch_client *c)
{
    if (!c->input.len)
        buf_fini(&c->input);
    if (!c->replies.len)
        buf_fini(&c->replies);
    set_cost(c->store, &c->buffer_cost, c->input.capacity + c->replies.capacity);
}

static bool has_room(struct torch_client *c)
{
    account_for_buffers(c);
    return c->store->memory_used <= c->store->memory_max;
}

/* Finds or makes the entry. The caller passes it to account_for_entry when done with it. */
static struct entry *open_entry(struct torch_store *store, struct span key)
{
    struct entry *e = table_get(&store->entries, key);

    if (!e) {
        table_put(&store->entries, key, e = NEW(struct entry));
        buf_add(&e->key, key);
    }
    return e;
}

static void entry_free(void *entry)
{
    struct entry *e = entry;

    buf_fini(&e->key);
    buf_fini(&e->value);
    buf_fini(&e->queue);
    free(e);
}

/* Counts the memory that the entry holds, or frees the entry if nothing needs it. */
static void account_for_entry(struct torch_store *store, struct entry *e)
{
    bool is_needed = e->has_value || e->queue_length || e->waits.count;
    size_t key_cost = 2 * e->key.capacity; /* the table has a copy */

    set_cost(store, &e->cost,
             is_needed ? sizeof *e + key_cost + e->value.capacity + e->queue.capacity : 0);
    if (!is_needed)
        entry_free(table_remove(&store->entries, buf_span(&e->key)));
}

static bool is_ready(const struct torch_store *store, struct span key)
{
    const struct entry *e = table_get(&store->entries, key);

    return e && (e->has_value || e->queue_length);
}

static struct span value_of(const struct torch_store *store, struct span key)
{
    const struct entry *e = table_get(&store->entries, key);

    return e ? buf_span(&e->value) : NO_BYTES;
}

static void stop_waiting(struct torch_client *c)
{
    for (size_t i = 0; i < c->nwaits; i++) {
        struct entry *e = c->waits[i].entry;

        if (e) {
            list_remove(&e->waits, &c->waits[i].in_entry);
            account_for_entry(c->store, e);
        }
    }
    c->store->memory_used -= c->nwaits * sizeof *c->waits;
    free(c->waits);
    c->waits = NULL;
    c->nwaits = c->keys_missing = 0;
}

/* Replaces the client's wait, if it has one, with an empty wait that has room for COUNT keys. */
static void begin_waiting(struct torch_client *c, size_t count)
{
    stop_waiting(c);
    c->waits = xcalloc(count, sizeof *c->waits);
    c->nwaits = count;
    c->store->memory_used += count * sizeof *c->waits;
}

static void wait_for_key(struct torch_client *c, struct span key)
{
    struct torch_wait *wait = &c->waits[c->keys_missing++];

    *wait = (struct torch_wait){.client = c, .entry = open_entry(c->store, key)};
    list_append(&wait->entry->waits, &wait->in_entry);
    account_for_entry(c->store, wait->entry);
}

/* Tells the clients that wait for the entry that it has come, until MOST of them need no more. */
static void wake(struct entry *e, size_t most)
{
    while (most && e->waits.first) {
        struct torch_wait *wait = LIST_ITEM(e->waits.first, struct torch_wait, in_entry);
        struct torch_client *c = wait->client;

        list_remove(&e->waits, &wait->in_entry);
        wait->entry = NULL;
        if (--c->keys_missing)
            continue;
        most--;
        buf_u8(&c->replies, REPLY_WAIT_OVER);
        c->store->woken(c->ctx);
    }
}

enum { PUT_APPENDS = 1, PUT_WAKES_NOBODY = 2 };

static void put(struct torch_store *store, struct span key, struct span value, unsigned flags)
{
    struct entry *e = open_entry(store, key);

    if (!e->has_value)
        list_append(&store->values, &e->in_values);
    e->has_value = true;
    if (!(flags & PUT_APPENDS))
        buf_fini(&e->value);
    buf_add(&e->value, value);
    wake(e, flags & PUT_WAKES_NOBODY ? 0 : SIZE_MAX);
    account_for_entry(store, e);
}

/* A counter is a value in decimal. False if the key has another kind of value. */
static bool add(struct torch_store *store, struct span key, int64_t step, unsigned flags,
                int64_t *sum)
{
    struct span digits = value_of(store, key);
    bool is_negative = span_skip(&digits, "-");
    uint64_t size = 0;
    char text[24];

    if (digits.len && !span_number(digits, (uint64_t)INT64_MAX + 1, &size))
        return false;
    *sum = (int64_t)((is_negative ? -size : size) + (uint64_t)step);
    snprintf(text, sizeof text, "%" PRId64, *sum);
    put(store, key, span_of(text), flags);
    return true;
}

/* Where the key is missing and a value was expected, PyTorch answers with the expected value. */
static void compare_set(struct torch_client *c, struct span key, struct span expected,
                        struct span desired)
{
    const struct entry *e = table_get(&c->store->entries, key);
    bool existed = e && e->has_value, matches = span_equal(value_of(c->store, key), expected);

    if (matches)
        put(c->store, key, desired, 0);
    torch_write_string(&c->replies, existed || matches ? value_of(c->store, key) : expected);
}

static void delete_key(struct torch_client *c, struct span key)
{
    struct entry *e = open_entry(c->store, key);

    torch_write_number(&c->replies, e->has_value);
    if (e->has_value)
        list_remove(&c->store->values, &e->in_values);
    e->has_value = false;
    buf_fini(&e->value);
    account_for_entry(c->store, e);
}

static void serve_queue(struct torch_client *c, const struct torch_request *q)
{
    struct entry *e = open_entry(c->store, q->strings[0]);

    if (q->type == TORCH_QUEUE_PUSH) {
        torch_write_string(&e->queue, q->strings[1]);
        e->queue_length++;
        wake(e, 1); /* a second client would find the queue empty, which is an error there */
    } else {
        torch_write_number(&c->replies, e->queue_length);
    }
    if (q->type == TORCH_QUEUE_POP && e->queue_length) {
        struct reader items = reader_of(buf_span(&e->queue));

        torch_write_string(&c->replies, torch_read_string(&items));
        buf_consume(&e->queue, e->queue.len - items.rest.len);
        e->queue_length--;
    }
    account_for_entry(c->store, e);
}

static void serve_list(struct torch_client *c, struct torch_request *q)
{
    bool all_ready = true;

    if (q->type == TORCH_WAIT)
        begin_waiting(c, q->count);
    for (size_t i = 0; i < q->count && has_room(c); i++) {
        struct span key = torch_read_string(&q->list);

        if (q->type == TORCH_MULTI_GET) {
            torch_write_string(&c->replies, value_of(c->store, key));
        } else if (q->type == TORCH_MULTI_SET) {
            put(c->store, key, torch_read_string(&q->list), 0);
        } else if (!is_ready(c->store, key)) {
            all_ready = false;
            if (q->type == TORCH_WAIT)
                wait_for_key(c, key);
        }
    }
    if (q->type == TORCH_CHECK)
        buf_u8(&c->replies, all_ready ? REPLY_READY : REPLY_NOT_READY);
    else if (q->type == TORCH_WAIT && all_ready)
        buf_u8(&c->replies, REPLY_WAIT_OVER);
}

/* Counts the client in, and ends everyone's wait once SIZE clients have come. */
static bool enter_barrier(struct torch_client *c, struct span key, int64_t size)
{
    int64_t arrived;

    if (!add(c->store, key, 1, PUT_WAKES_NOBODY, &arrived))
        return false;
    begin_waiting(c, 1);
    wait_for_key(c, key);
    if (arrived >= size)
        wake(c->waits[0].entry, SIZE_MAX);
    return true;
}

/* False if the request counts with a key that holds no number. */
static bool serve(struct torch_client *c, struct torch_request *q)
{
    struct torch_store *store = c->store;
    struct span key = q->strings[0];
    int64_t sum;

    switch (q->type) {
    case TORCH_SET:
    case TORCH_APPEND:
        put(store, key, q->strings[1], q->type == TORCH_APPEND ? PUT_APPENDS : 0);
        break;
    case TORCH_COMPARE_SET:
        compare_set(c, key, q->strings[1], q->strings[2]);
        break;
    case TORCH_GET:
        torch_write_string(&c->replies, value_of(store, key));
        break;
    case TORCH_ADD:
        if (!add(store, key, q->number, 0, &sum))
            return false;
        torch_write_number(&c->replies, sum);
        break;
    case TORCH_DELETE:
        delete_key(c, key);
        break;
    case TORCH_CHECK:
    case TORCH_WAIT:
    case TORCH_MULTI_GET:
    case TORCH_MULTI_SET:
        serve_list(c, q);
        break;
    case TORCH_CANCEL_WAIT:
        stop_waiting(c);
        buf_u8(&c->replies, REPLY_WAIT_CANCELLED);
        break;
    case TORCH_PING:
        buf_add(&c->replies, (struct span){(const char *)&q->number, sizeof(uint32_t)});
        break;
    case TORCH_QUEUE_PUSH:
    case TORCH_QUEUE_POP:
    case TORCH_QUEUE_LENGTH:
        serve_queue(c, q);
        break;
    case TORCH_COUNT_KEYS:
        torch_write_number(&c->replies, (int64_t)store->values.count);
        break;
    case TORCH_LIST_KEYS:
        torch_write_number(&c->replies, (int64_t)store->values.count);
        LIST_FOR_EACH (e, &store->values, struct entry, in_values)
            torch_write_string(&c->replies, buf_span(&e->key));
        break;
    case TORCH_BARRIER:
        return enter_barrier(c, key, q->number);
    case TORCH_VALIDATE:
    case TORCH_UNKNOWN:
        break;
    }
    return true;
}

bool torch_client_feed(struct torch_client *c, struct span bytes, struct error *err)
{
    buf_add(&c->input, bytes);
    while (has_room(c)) {
        struct reader r = reader_of(buf_span(&c->input));
        struct torch_request q = torch_read_request(&c->dialect, &r);
        size_t length = r.failed ? c->input.len : c->input.len - r.rest.len;

        if (length > TORCH_REQUEST_MAX || q.count > TORCH_KEYS_MAX)
            return fail(err, "a request is over the limit of %d MiB or %d keys",
                        TORCH_REQUEST_MAX >> 20, TORCH_KEYS_MAX);
        if (r.failed)
            return true;
        if (q.type == TORCH_UNKNOWN)
            return fail(err, "request type %u is unknown to muster", (uint8_t)c->input.ptr[0]);
        if (!serve(c, &q))
            return fail(err, "the value of %.*s is not a number", SPAN_ARG(q.strings[0]));
        buf_consume(&c->input, length);
    }
    return fail(err, "the store is over its limit of %zu MiB", c->store->memory_max >> 20);
}

void torch_client_sent(struct torch_client *c, size_t count)
{
    buf_consume(&c->replies, count);
    account_for_buffers(c);
}

void torch_client_fini(struct torch_client *c)
{
    stop_waiting(c);
    buf_clear(&c->input);
    torch_client_sent(c, c->replies.len);
}

void torch_store_fini(struct torch_store *store)
{
    table_fini(&store->entries, entry_free);
}
