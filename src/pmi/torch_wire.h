/* The encoding of PyTorch's TCPStore. A request is one byte for its type, and then its arguments.
 * Numbers are in the sender's byte order, which is little-endian wherever muster runs. A string has
 * a 64-bit length before it. */
#pragma once

#include "base/buf.h"
#include "base/reader.h"

enum {
    TORCH_REQUEST_MAX = 64 << 20, /* PyTorch's own server takes values of up to 8 MiB */
    TORCH_KEYS_MAX = 128 << 10,   /* in one request, as in PyTorch's own server */
};

/* The release of PyTorch that a client belongs to, as far as its requests have shown. */
enum torch_dialect {
    TORCH_UNHEARD,    /* no request yet */
    TORCH_BEFORE_2_2, /* 1.13, 2.0 or 2.1; the requests so far do not tell which */
    TORCH_2_1,
    TORCH_CURRENT,
};

/* The numbers of PyTorch 2.2 and later. */
enum torch_request_type {
    TORCH_VALIDATE,
    TORCH_SET,
    TORCH_COMPARE_SET,
    TORCH_GET,
    TORCH_ADD,
    TORCH_CHECK,
    TORCH_WAIT,
    TORCH_COUNT_KEYS,
    TORCH_DELETE,
    TORCH_APPEND,
    TORCH_MULTI_GET,
    TORCH_MULTI_SET,
    TORCH_CANCEL_WAIT,
    TORCH_PING,
    TORCH_QUEUE_PUSH,
    TORCH_QUEUE_POP,
    TORCH_QUEUE_LENGTH,
    TORCH_LIST_KEYS,
    TORCH_BARRIER,
    TORCH_UNKNOWN,
};

struct torch_request {
    enum torch_request_type type;
    struct span strings[3]; /* the first is a key */
    int64_t number;
    size_t count;       /* of the keys, or pairs of key and value, in LIST */
    struct reader list; /* at the first of them */
};

/* Reads one request, and updates DIALECT by what the request shows. R fails if the request is not
 * complete. A list of more than TORCH_KEYS_MAX is left unread, for the caller to refuse. */
struct torch_request torch_read_request(enum torch_dialect *dialect, struct reader *r);
struct span torch_read_string(struct reader *r);

void torch_write_number(struct buf *out, int64_t number);
void torch_write_string(struct buf *out, struct span string);
