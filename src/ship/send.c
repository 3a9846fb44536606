#include "ship/send.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <unistd.h>

#include "tree/inside.h"

enum { CHUNK = 64000 };

static void send_step(struct shipment *s, struct buf *message)
{
    crypto_onetimeauth_update(&s->tag, (const uint8_t *)message->ptr, message->len);
    node_send(s->node, MSG_SHIP, buf_span(message), NO_BYTES);
    buf_clear(message);
}

void shipment_start(struct shipment *s, const struct manifest *m, struct node *node)
{
    struct buf message = {0};
    struct key key;

    *s = (struct shipment){.manifest = m, .node = node, .file = -1};
    key_use_fast_code();
    random_fill(&key, sizeof key);
    crypto_onetimeauth_init(&s->tag, key.bytes);
    buf_u8(&message, SHIP_BEGIN);
    buf_u64(&message, m->bytes);
    buf_add(&message, BYTES_OF(key));
    node_send(node, MSG_SHIP, buf_span(&message), NO_BYTES);
    buf_fini(&message);
}

void shipment_fini(struct shipment *s)
{
    if (s->manifest && s->file >= 0)
        close(s->file);
    s->file = -1;
}

static bool send_data(struct shipment *s, struct buf *message, struct error *err)
{
    const char *source = s->manifest->items[s->next - 1].source;

    buf_u8(message, SHIP_DATA);

    ssize_t count = buf_read(message, s->file, CHUNK);
    if (count < 0)
        return fail(err, "cannot ship %s: %s", source, explain(errno));
    if ((uint64_t)count > s->left || (count == 0 && s->left))
        return fail(err, "cannot ship %s: its size has changed", source);
    s->left -= (uint64_t)count;
    s->sent += (uint64_t)count;
    if (count == 0)
        shipment_fini(s);
    send_step(s, message);
    return true;
}

static bool send_item(struct shipment *s, struct buf *message, struct error *err)
{
    const struct item *item = &s->manifest->items[s->next++];

    if (item->step == SHIP_FILE && (s->file = open(item->source, O_RDONLY | O_CLOEXEC)) < 0)
        return fail(err, "cannot ship %s: %s", item->source, explain(errno));
    s->left = item->size;
    buf_u8(message, item->step);
    buf_text(message, item->path);
    if (item->step != SHIP_DIRECTORY)
        buf_u32(message, item->mode);
    send_step(s, message);
    return true;
}

bool shipment_advance(struct shipment *s, struct error *err)
{
    struct buf message = {0};
    bool valid = true;

    while (valid && !s->finished && !node_is_congested(s->node, LANE_SHIP)) {
        if (s->file >= 0) {
            valid = send_data(s, &message, err);
        } else if (s->next < s->manifest->count) {
            valid = send_item(s, &message, err);
        } else {
            uint8_t tag[crypto_onetimeauth_BYTES], step = SHIP_END;

            crypto_onetimeauth_final(&s->tag, tag);
            node_send(s->node, MSG_SHIP, BYTES_OF(step), BYTES_OF(tag));
            s->finished = true;
        }
    }
    buf_fini(&message);
    return valid;
}
