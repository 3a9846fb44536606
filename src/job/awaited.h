/* The hosts from which an answer has yet to come. */
#pragma once

#include "base/buf.h"

/* All zeros awaits nothing. */
struct awaited {
    struct buf owed; /* a byte for each host: how many messages */
    size_t hosts;
};

void awaited_fini(struct awaited *a);
void awaited_add(struct awaited *a, uint32_t host, uint8_t messages); /* in place of what it owed */
void awaited_add_all(struct awaited *a, struct span hosts, uint8_t messages);
bool awaited_has(const struct awaited *a, uint32_t host);
void awaited_take(struct awaited *a, uint32_t host); /* one message */
void awaited_drop(struct awaited *a, struct span hosts);
