/* Keeps the latest messages, to send again to hosts that have re-attached and may have missed them.
 * It is for messages that their sender cannot rebuild from its own state. The buffer holds them
 * encoded as on a lane. */
#pragma once

#include "tree/message.h"

/* Appends M, after dropping the oldest messages that exceed 1 MiB. */
void recent_add(struct buf *recent, const struct message *m);
/* Decodes the next message, oldest first. R starts as reader_of(buf_span(recent)). */
bool recent_next(struct reader *r, struct message *m);
