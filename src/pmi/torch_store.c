/* A request is one byte for its type, and then its arguments. Numbers are in the sender's byte
 * order, which is little-endian wherever muster runs. A string has a 64-bit length before it. */
#include "pmi/torch_store.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/reader.h"

/* The numbers of PyTorch 2.2 and later. */
enum request_type {
    VALIDATE,
    SET,
    COMPARE_SET,
    GET,
    ADD,
    CHECK,
    WAIT,
    COUNT_KEYS,
    DELETE,
    APPEND,
    MULTI_GET,
    MULTI_SET,
    CANCEL_WAIT,
    PING,
    QUEUE_PUSH,
    QUEUE_POP,
    QUEUE_LENGTH,
    LIST_KEYS,
    BARRIER,
    UNKNOWN_REQUEST,
};

enum { REPLY_READY = 0, REPLY_NOT_READY = 1, REPLY_WAIT_OVER = 0, REPLY_WAIT_CANCELLED = 1 };

/* A client of PyTorch 2.2 or later starts with these bytes: VALIDATE and a magic number. */
#define GREETING SPAN("\0\xce\xf7\x85\x3c")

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

struct request {
    enum request_type type;
    struct span strings[3]; /* the first is a key */
    int64_t number;
    size_t count;       /* of the keys, or pairs of key and value, in LIST */
    struct reader list; /* at the first of them */
};

/* The arguments of each request: s is a string, 4 and 8 are numbers of that many bytes, K is a
 * counted list of keys, and P is a counted list of pairs. */
static const char arguments[UNKNOWN_REQUEST + 1][4] = {
    [VALIDATE] = "4",  [SET] = "ss",         [COMPARE_SET] = "sss", [GET] = "s",
    [ADD] = "s8",      [CHECK] = "K",        [WAIT] = "K",          [DELETE] = "s",
    [APPEND] = "ss",   [MULTI_GET] = "K",    [MULTI_SET] = "P",     [PING] = "4",
    [QUEUE_POP] = "s", [QUEUE_LENGTH] = "s", [QUEUE_PUSH] = "ss",   [BARRIER] = "s8",
};

static uint64_t read_number(struct reader *r, size_t size)
{
    uint64_t number = 0;

    reader_copy(r, &number, size);
    return number;
}

static struct span read_string(struct reader *r)
{
    return reader_take(r, read_number(r, 8));
}

static void write_number(struct buf *out, int64_t number)
{
    buf_add(out, BYTES_OF(number));
}

static void write_string(struct buf *out, struct span string)
{
    write_number(out, (int64_t)string.len);
    buf_add(out, string);
}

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
    write_string(&c->replies, existed || matches ? value_of(c->store, key) : expected);
}

static void delete_key(struct torch_client *c, struct span key)
{
    struct entry *e = open_entry(c->store, key);

    write_number(&c->replies, e->has_value);
    if (e->has_value)
        list_remove(&c->store->values, &e->in_values);
    e->has_value = false;
    buf_fini(&e->value);
    account_for_entry(c->store, e);
}

static void serve_queue(struct torch_client *c, const struct request *q)
{
    struct entry *e = open_entry(c->store, q->strings[0]);

    if (q->type == QUEUE_PUSH) {
        write_string(&e->queue, q->strings[1]);
        e->queue_length++;
        wake(e, 1); /* a second client would find the queue empty, which is an error there */
    } else {
        write_number(&c->replies, e->queue_length);
    }
    if (q->type == QUEUE_POP && e->queue_length) {
        struct reader items = reader_of(buf_span(&e->queue));

        write_string(&c->replies, read_string(&items));
        buf_consume(&e->queue, e->queue.len - items.rest.len);
        e->queue_length--;
    }
    account_for_entry(c->store, e);
}

static void serve_list(struct torch_client *c, struct request *q)
{
    bool all_ready = true;

    if (q->type == WAIT)
        begin_waiting(c, q->count);
    for (size_t i = 0; i < q->count && has_room(c); i++) {
        struct span key = read_string(&q->list);

        if (q->type == MULTI_GET) {
            write_string(&c->replies, value_of(c->store, key));
        } else if (q->type == MULTI_SET) {
            put(c->store, key, read_string(&q->list), 0);
        } else if (!is_ready(c->store, key)) {
            all_ready = false;
            if (q->type == WAIT)
                wait_for_key(c, key);
        }
    }
    if (q->type == CHECK)
        buf_u8(&c->replies, all_ready ? REPLY_READY : REPLY_NOT_READY);
    else if (q->type == WAIT && all_ready)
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
static bool serve(struct torch_client *c, struct request *q)
{
    struct torch_store *store = c->store;
    struct span key = q->strings[0];
    int64_t sum;

    switch (q->type) {
    case SET:
    case APPEND:
        put(store, key, q->strings[1], q->type == APPEND ? PUT_APPENDS : 0);
        break;
    case COMPARE_SET:
        compare_set(c, key, q->strings[1], q->strings[2]);
        break;
    case GET:
        write_string(&c->replies, value_of(store, key));
        break;
    case ADD:
        if (!add(store, key, q->number, 0, &sum))
            return false;
        write_number(&c->replies, sum);
        break;
    case DELETE:
        delete_key(c, key);
        break;
    case CHECK:
    case WAIT:
    case MULTI_GET:
    case MULTI_SET:
        serve_list(c, q);
        break;
    case CANCEL_WAIT:
        stop_waiting(c);
        buf_u8(&c->replies, REPLY_WAIT_CANCELLED);
        break;
    case PING:
        buf_add(&c->replies, (struct span){(const char *)&q->number, sizeof(uint32_t)});
        break;
    case QUEUE_PUSH:
    case QUEUE_POP:
    case QUEUE_LENGTH:
        serve_queue(c, q);
        break;
    case COUNT_KEYS:
        write_number(&c->replies, (int64_t)store->values.count);
        break;
    case LIST_KEYS:
        write_number(&c->replies, (int64_t)store->values.count);
        LIST_FOR_EACH (e, &store->values, struct entry, in_values)
            write_string(&c->replies, buf_span(&e->key));
        break;
    case BARRIER:
        return enter_barrier(c, key, q->number);
    case VALIDATE:
    case UNKNOWN_REQUEST:
        break;
    }
    return true;
}

/* Before 2.2 there was no VALIDATE, so types were one lower. PyTorch 1.13 and 2.0 also had a type
 * 7 to watch a key, which only C++ can send, as the first request of a connection. That made their
 * DELETE 8, which is APPEND in 2.1. A client that deletes sends nothing after the key until it has
 * the answer, while one that appends sends the value in the same write. REST follows the type. */
static enum request_type translate_old_type(const struct torch_client *c, unsigned type,
                                            struct reader rest)
{
    read_string(&rest);
    if (type == 8 && c->dialect != TORCH_2_1 && !reader_more(&rest))
        return DELETE;
    if ((type == 7 && c->dialect == TORCH_UNHEARD) || type + 1 > CANCEL_WAIT)
        return UNKNOWN_REQUEST;
    return type + 1;
}

/* R fails if the request is not complete. */
static struct request read_request(struct torch_client *c, struct reader *r)
{
    bool is_current = c->dialect == TORCH_CURRENT ||
                      (c->dialect == TORCH_UNHEARD && r->rest.len >= GREETING.len &&
                       span_equal((struct span){r->rest.ptr, GREETING.len}, GREETING));
    unsigned type = reader_u8(r);
    struct request q = {.type = is_current ? MIN(type, UNKNOWN_REQUEST)
                                           : translate_old_type(c, type, *r)};

    for (size_t i = 0; arguments[q.type][i]; i++) {
        char kind = arguments[q.type][i];

        if (kind == 's') {
            q.strings[i] = read_string(r);
        } else if (kind == '4' || kind == '8') {
            q.number = (int64_t)read_number(r, (size_t)(kind - '0'));
        } else if ((q.count = read_number(r, 8)) <= TORCH_KEYS_MAX) {
            q.list = *r;
            for (size_t left = kind == 'P' ? 2 * q.count : q.count; left && !r->failed; left--)
                read_string(r);
        }
    }
    if (r->failed || q.type == UNKNOWN_REQUEST)
        return q;
    if (is_current)
        c->dialect = TORCH_CURRENT;
    else if (c->dialect != TORCH_2_1)
        c->dialect = type == 7 || q.type > DELETE ? TORCH_2_1 : TORCH_BEFORE_2_2;
    return q;
}

bool torch_client_feed(struct torch_client *c, struct span bytes, struct error *err)
{
    buf_add(&c->input, bytes);
    while (has_room(c)) {
        struct reader r = reader_of(buf_span(&c->input));
        struct request q = read_request(c, &r);
        size_t length = r.failed ? c->input.len : c->input.len - r.rest.len;

        if (length > TORCH_REQUEST_MAX || q.count > TORCH_KEYS_MAX)
            return fail(err, "a request is over the limit of %d MiB or %d keys",
                        TORCH_REQUEST_MAX >> 20, TORCH_KEYS_MAX);
        if (r.failed)
            return true;
        if (q.type == UNKNOWN_REQUEST)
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
