#include "doctor/net_probe.h"

#include <errno.h>
#include <unistd.h>

#include "link/net.h"

enum { PROBE_MS = 3000, PROBES_MAX = 1024 };

struct probe {
    struct probes *all;
    struct watch watch;
    uint32_t host;
    int error;
};

struct probes {
    struct local_host *host;
    struct probe *v;
    size_t count, open;
    struct timer deadline;
};

static void report_probes(void *ctx)
{
    struct probes *all = ctx;
    struct buf body = {0};

    buf_u32(&body, all->host->number);
    for (size_t i = 0; i < all->count; i++) {
        watch_close(&all->v[i].watch);
        buf_u32(&body, (uint32_t)all->v[i].error);
    }
    relay_send(&all->host->relay, MSG_PROBED, &body);
    free(all->v);
    free(all);
}

static void probe_answered(void *ctx)
{
    struct probe *p = ctx;
    char answer[4];
    ssize_t count = read(p->watch.fd, answer, sizeof answer);
    struct reader r = reader_of((struct span){answer, count > 0 ? (size_t)count : 0});

    p->error = count < 0 ? errno : reader_u32(&r) == p->host && !r.failed ? 0 : EADDRINUSE;
    watch_close(&p->watch);
    if (--p->all->open == 0)
        timer_start(&p->all->deadline, p->all->host->loop, 0, report_probes, p->all);
}

bool probe_routes(struct local_host *host, struct reader *message)
{
    struct probes *all = NEW(struct probes);

    all->host = host;
    all->v = xcalloc(PROBES_MAX, sizeof *all->v);
    for (reader_u32(message); reader_more(message) && all->count < PROBES_MAX;) {
        struct probe *p = &all->v[all->count++];
        struct address to = address_decode(message);
        uint16_t port = reader_u16(message);

        *p = (struct probe){all, .host = reader_u32(message), .error = ETIMEDOUT};
        if (message->failed)
            break;

        int fd = net_connect(&to, port);
        if (fd < 0) {
            p->error = errno;
            continue;
        }
        watch_take(&p->watch, host->loop, fd, POLLIN, probe_answered, p);
        all->open++;
    }
    timer_start(&all->deadline, host->loop, all->open ? PROBE_MS : 0, report_probes, all);
    return reader_done(message);
}
