/* For --doctor: tests TCP from this host to others. Each daemon answers with its host's number. */
#pragma once

#include "base/address.h"
#include "base/loop.h"
#include "tree/message.h"

struct probe {
    struct address address;
    uint16_t port;
    uint32_t host;  /* the host that should answer at that address */
    uint32_t error; /* in the reply: 0, or an errno; EADDRINUSE if another host answered */
};

void probe_encode(const struct probe *p, struct buf *out);
struct probe probe_decode(struct reader *r);

/* Takes the payload of MSG_PROBE, and sends MSG_PROBED later. False if it is malformed. */
bool net_probe_start(struct loop *loop, struct sender to, struct span probes);
