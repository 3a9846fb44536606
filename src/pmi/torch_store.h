/* The server's side of PyTorch's TCPStore, in which the ranks of a training job find each other.
 * It speaks to the clients of PyTorch 1.13 to 2.14. It makes no system call: daemon/torch_server.h
 * gives it sockets. */
#pragma once

#include "base/error.h"
#include "base/list.h"
#include "base/table.h"
#include "pmi/torch_wire.h"

/* The owner sets the first two fields, and leaves the others zero. */
struct torch_store {
    size_t memory_max; /* for keys, values, waits and all clients' buffers together */
    /* Called with a client's ctx when its wait ends, which has added to its replies. */
    void (*woken)(void *ctx);

    size_t memory_used;
    struct table entries;
    struct list values; /* the entries that have a value, oldest first */
};

/* One connection. The owner sets the first two fields, and leaves the others zero. */
struct torch_client {
    struct torch_store *store;
    void *ctx;

    struct buf replies; /* the owner sends these, and then calls torch_client_sent */
    struct buf input;   /* the start of a request whose rest has not arrived */
    size_t buffer_cost; /* what those two count for in the store's memory_used */
    enum torch_dialect dialect;
    struct torch_wait *waits; /* one for each key of the client's present wait */
    size_t nwaits, keys_missing;
};

/* Serves every request that BYTES complete. After false, the owner must drop the client. */
bool torch_client_feed(struct torch_client *c, struct span bytes, struct error *err);
void torch_client_sent(struct torch_client *c, size_t count);
void torch_client_fini(struct torch_client *c);

/* Call torch_client_fini for every client first. */
void torch_store_fini(struct torch_store *store);
