#include "pool/channel.h"

void channel_send_message(struct channel *c, const struct message *m)
{
    if (c->watch.loop) {
        buf_u8(&c->out, FRAME_MESSAGE);
        message_encode(m, &c->out);
    }
}
