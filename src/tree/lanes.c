#include "tree/lanes.h"

enum {
    CREDIT = 0x80,
    HEADER_SIZE = 4,
    KEPT_CAPACITY = 256 * 1024, /* a larger buffer is freed once it is empty */
};

/* SENT counts the bytes at the front of CONTENT that are not to be sent. In a segment that is not
 * shared that is always one: the place for the lane's number, so that a frame is in one piece. */
struct segment {
    struct segment *next;
    struct shared_message *content;
    size_t sent;
    bool shared;
};

/* The size, with its header, of the message that starts at BYTES. While the header is incomplete,
 * this is just the header's size. */
static size_t message_size(struct span bytes)
{
    struct reader r = reader_of(bytes);

    return HEADER_SIZE + (size_t)reader_u32(&r);
}

struct shared_message *shared_message_new(const struct message *m)
{
    struct shared_message *p = NEW(struct shared_message);

    p->references = 1;
    p->lane = message_lane(m->type);
    message_encode(m, &p->bytes);
    return p;
}

void shared_message_drop(struct shared_message *p)
{
    if (p && --p->references == 0) {
        buf_fini(&p->bytes);
        free(p);
    }
}

static void push(struct outbound *out, struct shared_message *p, bool shared)
{
    struct segment *s = NEW(struct segment);

    *s = (struct segment){.content = p, .shared = shared};
    p->references++;
    *(out->first ? &out->last->next : &out->first) = s;
    out->last = s;
}

static void pop(struct outbound *out)
{
    struct segment *s = out->first;

    out->first = s->next;
    shared_message_drop(s->content);
    free(s);
}

void lanes_fini(struct lanes *l)
{
    for (enum lane lane = 0; lane < LANE_COUNT; lane++) {
        while (l->out[lane].first)
            pop(&l->out[lane]);
        buf_fini(&l->in[lane].partial);
    }
}

static struct buf *own_buffer(struct outbound *out)
{
    if (!out->first || out->last->shared) {
        push(out, NEW(struct shared_message), false);
        buf_u8(&out->last->content->bytes, 0);
        out->last->sent = 1;
    }
    return &out->last->content->bytes;
}

void lanes_send(struct lanes *l, const struct message *m)
{
    struct outbound *out = &l->out[message_lane(m->type)];
    struct buf *bytes = own_buffer(out);
    size_t before = bytes->len;

    message_encode(m, bytes);
    out->queued += bytes->len - before;
}

/* A small message is copied, so that it can leave in one frame with those around it. */
void lanes_share(struct lanes *l, struct shared_message *shared)
{
    enum { SMALL = 16384 };
    struct outbound *out = &l->out[shared->lane];

    if (shared->bytes.len > SMALL)
        push(out, shared, true);
    else
        buf_add(own_buffer(out), buf_span(&shared->bytes));
    out->queued += shared->bytes.len;
}

/* How much of UNSENT goes into the next frame. A frame ends with a message where it can, since the
 * receiver has to copy a message that comes in parts. */
static size_t frame_size(struct outbound *out, struct span unsent)
{
    size_t size = out->rest_of_message;

    for (span_take(&unsent, size); unsent.len;) {
        size_t next = message_size(unsent);

        if (size && size + next > LANE_FRAME_MAX)
            break;
        size += span_take(&unsent, next).len;
    }
    out->rest_of_message = size - MIN(size, LANE_FRAME_MAX);
    return MIN(size, LANE_FRAME_MAX);
}

static void flush_lane(struct outbound *out, uint8_t lane, frame_writer *write, void *ctx)
{
    while (out->queued && out->first && (lane == LANE_CONTROL || out->spent < LANE_WINDOW)) {
        struct segment *s = out->first;
        struct buf *bytes = &s->content->bytes;
        char *unsent = bytes->ptr + s->sent;
        size_t size = frame_size(out, (struct span){unsent, bytes->len - s->sent});

        if (s->shared) {
            write(ctx, BYTES_OF(lane), (struct span){unsent, size});
            s->sent += size;
        } else if (size) {
            bytes->ptr[0] = (char)lane;
            write(ctx, NO_BYTES, (struct span){bytes->ptr, 1 + size});
            buf_consume(bytes, size);
        }
        out->queued -= size;
        out->spent += lane == LANE_CONTROL ? 0 : (int64_t)size;
        /* Drop a segment that has been sent, but keep the last unshared buffer to reuse for the
         * next message, unless it is oversized. */
        if (s->sent == bytes->len &&
            (s->shared || s->next || (lane <= LANE_DATA && bytes->capacity > KEPT_CAPACITY)))
            pop(out);
    }
}

void lanes_flush(struct lanes *l, frame_writer *write, void *ctx)
{
    for (enum lane lane = 0; lane < LANE_COUNT; lane++)
        flush_lane(&l->out[lane], (uint8_t)lane, write, ctx);
}

bool lanes_owe_credit(const struct lanes *l, enum lane lane)
{
    return l->in[lane].owed >= (LANE_WINDOW + l->in[lane].extra) / 4;
}

void lanes_return_credit(struct lanes *l, enum lane lane, uint32_t window, frame_writer *write,
                         void *ctx)
{
    struct inbound *in = &l->in[lane];
    uint32_t wider = window - MIN(window, LANE_WINDOW + in->extra);
    uint32_t credit = in->owed + wider;
    uint8_t frame[] = {(uint8_t)(CREDIT | lane), (uint8_t)(credit >> 24), (uint8_t)(credit >> 16),
                       (uint8_t)(credit >> 8), (uint8_t)credit};

    in->extra += wider;
    in->owed = 0;
    write(ctx, BYTES_OF(frame), NO_BYTES);
}

static bool deliver(struct span message, enum lane lane, message_taker *take, void *ctx)
{
    struct message m;

    span_take(&message, HEADER_SIZE);
    return message_decode(&m, message) && message_lane(m.type) == lane && take(ctx, &m);
}

static bool take_messages(struct buf *partial, struct span bytes, enum lane lane,
                          message_taker *take, void *ctx)
{
    while (bytes.len) {
        if (partial->len == 0 && bytes.len >= message_size(bytes)) {
            if (!deliver(span_take(&bytes, message_size(bytes)), lane, take, ctx))
                return false;
            continue;
        }
        buf_add(partial, span_take(&bytes, message_size(buf_span(partial)) - partial->len));

        size_t size = message_size(buf_span(partial));
        if (size > HEADER_SIZE + MESSAGE_MAX)
            return false;
        if (partial->len < size)
            continue;
        if (!deliver(buf_span(partial), lane, take, ctx))
            return false;
        if (partial->capacity > KEPT_CAPACITY)
            buf_fini(partial);
        buf_clear(partial);
    }
    return true;
}

bool lanes_feed(struct lanes *l, struct span frame, message_taker *take, void *ctx)
{
    struct reader r = reader_of(frame);
    uint8_t first = reader_u8(&r), lane = first & (CREDIT - 1);

    if (r.failed || lane >= LANE_COUNT)
        return false;
    if (first & CREDIT) {
        l->out[lane].spent -= reader_u32(&r);
        return reader_done(&r) && l->out[lane].spent > INT32_MIN;
    }

    struct inbound *in = &l->in[lane];
    if (lane != LANE_CONTROL && in->owed >= LANE_WINDOW + in->extra)
        return false;
    in->owed += lane == LANE_CONTROL ? 0 : (uint32_t)r.rest.len;
    return take_messages(&in->partial, r.rest, lane, take, ctx);
}
