#include "daemon/pmi_server.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/log.h"
#include "link/net.h"

enum {
    STRANGERS_MAX = 1024, /* more than a host's ranks, which may all call at once */
    REFUSALS_SHOWN = 3,
    READS_PER_TURN = 32,
    BREATHER_MS = 100,
    PRINTED_MAX = 256,
};

struct wire {
    struct list_link in_strangers;
    bool stranger;
    struct wireup *all;
    struct watch watch;
    struct pmi_client *client;
    struct wire **handle;
    struct timer stalled;
};

static void wire_close(struct wire *w)
{
    if (w->handle)
        *w->handle = NULL;
    if (w->stranger)
        list_remove(&w->all->strangers, &w->in_strangers);
    watch_close(&w->watch);
    timer_stop(&w->stalled);
    pmi_client_free(w->client);
    free(w);
}

static void refuse(struct wireup *all, const struct error *why)
{
    if (all->refusals++ < REFUSALS_SHOWN)
        notice("%s", why->cause);
}

static void flush(struct wire *w)
{
    struct buf *out = pmi_client_output(w->client);

    if (out->len && buf_write(out, w->watch.fd) < 0 && errno != EAGAIN)
        buf_clear(out);
}

static void drop(struct wire *w, const struct error *why)
{
    flush(w);
    if (pmi_client_is_known(w->client))
        relay_fail(&w->all->host->relay, LOSS_NONE, why);
    else
        refuse(w->all, why);
    wire_close(w);
}

static void hang_up(void *ctx)
{
    struct wire *w = ctx;
    struct error why;

    if (pmi_client_is_midway(w->client, &why))
        drop(w, &why);
    else
        wire_close(w);
}

/* False if the connection is gone. */
static bool serve(struct wire *w, struct span bytes)
{
    struct wireup *all = w->all;
    struct buf *out = pmi_client_output(w->client);
    struct error why;

    all->host->scratch->wired_worlds = all->worlds;
    for (bool more = true; more; bytes = NO_BYTES) {
        if (!pmi_client_feed(w->client, bytes, &why)) {
            drop(w, &why);
            return false;
        }
        more = out->len;
        flush(w);
        more = more && out->len == 0;
    }
    if (w->stranger && pmi_client_is_known(w->client)) {
        list_remove(&all->strangers, &w->in_strangers);
        w->stranger = false;
    }
    if (!w->stranger && !pmi_client_is_midway(w->client, &why))
        timer_stop(&w->stalled);
    else if (all->host->setup.host_ms)
        timer_start(&w->stalled, all->host->loop, all->host->setup.host_ms, hang_up, w);
    watch_set(&w->watch, out->len ? POLLOUT : POLLIN);
    return true;
}

/* False if there was nothing to read, or the connection is gone. */
static bool read_some(struct wire *w)
{
    static char chunk[65536];
    ssize_t count = recv(w->watch.fd, chunk, sizeof chunk, MSG_DONTWAIT);

    if (count > 0)
        return serve(w, (struct span){chunk, (size_t)count});
    if (count == 0 || errno != EAGAIN)
        hang_up(w);
    return false;
}

/* A rank that shares our CPU has often asked again by the time that its answer is written. */
static void ready(void *ctx)
{
    struct wire *w = ctx;

    if (w->watch.events == POLLOUT) {
        serve(w, NO_BYTES);
        return;
    }
    for (int i = 0; i < READS_PER_TURN && read_some(w) && w->watch.events == POLLIN; i++)
        continue;
}

bool wireup_catch_up(struct wire **handle)
{
    enum { SOCKETFUL = 8 }; /* reads; a child of the rank may go on writing */

    for (int i = 0; i < SOCKETFUL && *handle && read_some(*handle); i++)
        continue;
    return *handle;
}

static struct wire *wire_new(struct wireup *all, int fd)
{
    struct wire *w = NEW(struct wire);

    w->all = all;
    watch_take(&w->watch, all->host->loop, fd, POLLIN, ready, w);
    return w;
}

int wireup_open(struct wireup *all, uint32_t world, uint32_t rank, struct wire **handle)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);

    struct wire *w = wire_new(all, ends[0]);
    w->client = pmi_client_for_rank(all->pmi, world, rank, w);
    w->handle = handle;
    *handle = w;
    return ends[1];
}

static void listen_again(void *ctx)
{
    watch_set(&((struct wireup *)ctx)->listener, POLLIN);
}

static void accept_caller(void *ctx)
{
    struct wireup *all = ctx;
    int fd = net_accept(all->listener.fd);
    struct error why;

    if (fd < 0 && (errno == EMFILE || errno == ENFILE)) {
        fail(&why, "cannot accept a rank's PMIx call on %s: %s", all->host->name, explain(errno));
        relay_fail(&all->host->relay, LOSS_NONE, &why);
        watch_set(&all->listener, 0);
        timer_start(&all->breather, all->host->loop, BREATHER_MS, listen_again, all);
    }
    if (fd < 0)
        return;
    /* Where the kernel cannot say, the caller must still know the job's secret name. */
    if (net_peer_owner(fd) == OWNER_OTHER) {
        fail(&why, "refused a caller on the PMIx port of %s: it is another user's",
             all->host->name);
        refuse(all, &why);
        close(fd);
        return;
    }
    if (all->strangers.count == STRANGERS_MAX)
        wire_close(LIST_ITEM(all->strangers.first, struct wire, in_strangers));

    struct wire *w = wire_new(all, fd);
    w->client = pmi_client_for_caller(all->pmi, w);
    w->stranger = true;
    list_append(&all->strangers, &w->in_strangers);
    serve(w, NO_BYTES);
}

static void on_output(void *handle)
{
    struct wire *w = handle;

    flush(w);
    if (pmi_client_output(w->client)->len)
        watch_set(&w->watch, POLLOUT);
}

static void on_fence(void *ctx, struct span name, struct span data)
{
    node_enter_fence(((struct wireup *)ctx)->host->relay.node, name, data);
}

static void send_numbers(struct wireup *all, enum message type, const uint32_t numbers[3],
                         struct span rest)
{
    struct buf body = {0};

    for (int i = 0; i < 3; i++)
        buf_u32(&body, numbers[i]);
    buf_add(&body, rest);
    relay_send(&all->host->relay, type, &body);
}

static void on_fetch(void *ctx, uint32_t world, uint32_t rank)
{
    struct wireup *all = ctx;

    send_numbers(all, MSG_FETCH, (uint32_t[]){world, rank, all->host->number}, NO_BYTES);
}

static void on_fetched(void *ctx, uint32_t host, uint32_t world, uint32_t rank, struct span record)
{
    send_numbers(ctx, MSG_FETCHED, (uint32_t[]){host, world, rank}, record);
}

static void on_request(void *ctx, struct span request)
{
    node_send(((struct wireup *)ctx)->host->relay.node, MSG_REQUEST, request, NO_BYTES);
}

static void on_abort(void *ctx, uint32_t world, uint32_t rank, uint32_t code, struct span text)
{
    send_numbers(ctx, MSG_ABORT, (uint32_t[]){world, rank, code}, text);
}

/* Every rank tends to have the same complaint; once for each host is enough. */
static void on_print(void *ctx, uint32_t world, uint32_t rank, struct span text)
{
    struct wireup *all = ctx;
    uint32_t hash = fnv1a(text);

    if (all->printed.count >= PRINTED_MAX || !table_put(&all->printed, BYTES_OF(hash), all))
        streams_print(all->streams, world, rank, text);
}

static const char *on_scratch(void *ctx)
{
    struct local_host *host = ((struct wireup *)ctx)->host;
    struct error ignored;

    return scratch_directory(host->scratch, host->job.tmpdir, 0, &ignored);
}

static void on_put(void *ctx, struct span value)
{
    segments_note_put(&((struct wireup *)ctx)->host->scratch->segments, value);
}

void wireup_init(struct wireup *w, struct local_host *host, struct streams *streams)
{
    static const struct pmi_ops ops = {on_output, on_fence, on_fetch,   on_fetched, on_request,
                                       on_abort,  on_print, on_scratch, on_put};

    *w = (struct wireup){.host = host, .streams = streams};
    w->pmi = pmi_new(host->job.name, host->number, host->name, &ops, w);

    int fd = net_listen(&address_loopback, 0, 0, &w->port);
    if (fd >= 0)
        watch_take(&w->listener, host->loop, fd, POLLIN, accept_caller, w);
    else
        trace("no PMIx on this host: cannot listen on loopback: %s", explain(errno));
}

void wireup_add_world(struct wireup *w, const struct world *world)
{
    pmi_add_world(w->pmi, world);
    w->worlds++;
}
