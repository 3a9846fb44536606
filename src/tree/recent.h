/* The latest of the messages that follow from no state which their sender keeps, for hosts that
 * have re-attached and may have missed them. They are encoded as on a lane. */
#pragma once

#include "tree/message.h"

void recent_add(struct buf *recent, const struct message *m); /* and drops the oldest */
/* Reads them in order, from reader_of(buf_span(recent)). */
bool recent_next(struct reader *r, struct message *m);
