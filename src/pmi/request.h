/* What ranks ask of the launcher: names, which all worlds share, and new worlds.
 *
 *     request     body                                     reply, after a u8 that says success
 *     PUBLISH     u8 forget after one lookup; key, value...
 *     LOOKUP      u8 wait; key...                          world, rank, key, value...
 *     UNPUBLISH   key...
 *     SPAWN       struct apps; keys and values to preput   the new world
 */
#pragma once

#include "base/buf.h"
#include "base/reader.h"

enum request_kind { REQUEST_PUBLISH, REQUEST_LOOKUP, REQUEST_UNPUBLISH, REQUEST_SPAWN };

struct request {
    uint32_t host, ticket;
    uint32_t world, rank;
    enum request_kind kind;
    struct span body;
};

void request_encode(const struct request *q, struct buf *out);
bool request_decode(struct request *q, struct reader *r);
/* Starts the body of the MSG_REPLY to Q. */
void request_start_reply(const struct request *q, bool success, struct buf *out);
