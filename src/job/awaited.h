/* The hosts from which an answer has yet to come. */
#pragma once

#include "base/buf.h"

/* A zeroed struct awaits nothing. */
struct awaited {
    struct buf owed; /* a byte for each host: how many messages it still owes */
    size_t hosts;
};

void awaited_fini(struct awaited *a);
void awaited_add(struct awaited *a, uint32_t host, uint8_t messages); /* replaces what HOST owed */
void awaited_add_all(struct awaited *a, struct span hosts, uint8_t messages);
bool awaited_has(const struct awaited *a, uint32_t host);
void awaited_take(struct awaited *a, uint32_t host); /* one message has come from HOST */
void awaited_drop(struct awaited *a, struct span hosts);
