#include "doctor/net_probe.h"

#include <errno.h>
#include <unistd.h>

#include "link/net.h"

enum { PROBE_MS = 3000, PROBES_MAX = 1024 };

struct call {
    struct calls *all;
    struct probe probe;
    struct watch watch;
};

struct calls {
    struct loop *loop;
    struct sender to;
    struct call *v;
    size_t count, open;
    struct timer deadline;
};

void probe_encode(const struct probe *p, struct buf *out)
{
    address_encode(&p->address, out);
    buf_u16(out, p->port);
    buf_u32(out, p->host);
    buf_u32(out, p->error);
}

struct probe probe_decode(struct reader *r)
{
    struct probe p;

    p.address = address_decode(r);
    p.port = reader_u16(r);
    p.host = reader_u32(r);
    p.error = reader_u32(r);
    return p;
}

static void report(void *ctx)
{
    struct calls *all = ctx;
    struct buf payload = {0};

    for (size_t i = 0; i < all->count; i++) {
        watch_close(&all->v[i].watch);
        probe_encode(&all->v[i].probe, &payload);
    }
    message_send(all->to, &(struct message){.type = MSG_PROBED, .payload = buf_span(&payload)});
    buf_fini(&payload);
    free(all->v);
    free(all);
}

static void answered(void *ctx)
{
    struct call *c = ctx;
    char answer[4];
    ssize_t count = read(c->watch.fd, answer, sizeof answer);
    struct reader r = reader_of((struct span){answer, count > 0 ? (size_t)count : 0});

    c->probe.error = count < 0                                      ? (uint32_t)errno
                     : reader_u32(&r) == c->probe.host && !r.failed ? 0
                                                                    : EADDRINUSE;
    watch_close(&c->watch);
    if (--c->all->open == 0)
        timer_start(&c->all->deadline, c->all->loop, 0, report, c->all);
}

bool net_probe_start(struct loop *loop, struct sender to, struct span probes)
{
    struct calls *all = NEW(struct calls);
    struct reader r = reader_of(probes);

    *all = (struct calls){.loop = loop, .to = to, .v = xcalloc(PROBES_MAX, sizeof *all->v)};
    while (reader_more(&r) && all->count < PROBES_MAX) {
        struct call *c = &all->v[all->count++];

        *c = (struct call){.all = all, .probe = probe_decode(&r)};
        if (r.failed)
            break;

        int fd = net_connect(&c->probe.address, c->probe.port, false);
        c->probe.error = fd < 0 ? (uint32_t)errno : ETIMEDOUT;
        if (fd >= 0) {
            watch_take(&c->watch, loop, fd, POLLIN, answered, c);
            all->open++;
        }
    }
    timer_start(&all->deadline, loop, all->open ? PROBE_MS : 0, report, all);
    return reader_done(&r);
}
