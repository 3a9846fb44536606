#include "daemon/torch_server.h"

#include <errno.h>
#include <unistd.h>

#include "base/env.h"
#include "link/net.h"
#include "pmi/torch_store.h"

enum {
    STORE_MEMORY_MAX = 1 << 30,
    /* A rank connects once or twice for each of its process groups. */
    CONNECTIONS_PER_RANK = 256,
    /* Descriptors that the store leaves to the daemon: for each local rank, and besides those. */
    RESERVED_PER_RANK = 6,
    RESERVED_DESCRIPTORS = 256,
    READ_SIZE = 64 << 10,
};

struct torch_server {
    const struct host_job *job;
    struct torch_store store;
    struct listener listener;
    struct list connections;
    size_t connections_max;
    bool has_warned;
};

struct connection {
    struct list_link in_server;
    struct torch_server *server;
    struct watch watch;
    struct torch_client client;
};

static void connection_free(struct connection *c)
{
    list_remove(&c->server->connections, &c->in_server);
    watch_close(&c->watch);
    torch_client_fini(&c->client);
    free(c);
}

/* PyTorch would only say that the connection was closed. Warns once, since anyone can call. */
static void warn_of_dropped_client(struct torch_server *server, struct error *why)
{
    if (server->has_warned)
        return;
    server->has_warned = true;
    fail_at(why, "dropped a client of PyTorch's store, which rank 0 would serve under "
                 "TORCH_DISABLE_SHARE_RDZV_TCP_STORE=1: ");
    job_notice(server->job, why->cause);
}

static bool read_requests(struct connection *c)
{
    char bytes[READ_SIZE];
    ssize_t count = read(c->watch.fd, bytes, sizeof bytes);
    struct error why;

    if (count <= 0)
        return count < 0 && errno == EAGAIN;
    if (torch_client_feed(&c->client, (struct span){bytes, (size_t)count}, &why))
        return true;
    if (c->client.dialect != TORCH_UNHEARD) /* otherwise it is a probe or a port scan */
        warn_of_dropped_client(c->server, &why);
    return false;
}

static bool send_replies(struct connection *c)
{
    const struct buf *replies = &c->client.replies;
    ssize_t count = replies->len ? send(c->watch.fd, replies->ptr, replies->len, MSG_NOSIGNAL) : 0;

    if (count < 0)
        return errno == EAGAIN;
    torch_client_sent(&c->client, (size_t)count);
    return true;
}

/* A client that leaves its replies unread is not read from, so that they do not pile up. */
static void connection_ready(void *ctx)
{
    struct connection *c = ctx;

    if ((c->client.replies.len || read_requests(c)) && send_replies(c))
        watch_set(&c->watch, c->client.replies.len ? POLLOUT : POLLIN);
    else
        connection_free(c);
}

static void woken(void *ctx)
{
    watch_set(&((struct connection *)ctx)->watch, POLLOUT);
}

static void accepted(void *ctx, int fd)
{
    struct torch_server *server = ctx;
    struct error why;

    if (server->connections.count >= server->connections_max) {
        close(fd);
        fail(&why, "the store has reached its limit of %zu connections", server->connections_max);
        warn_of_dropped_client(server, &why);
        return;
    }

    struct connection *c = NEW(struct connection);
    *c = (struct connection){.server = server, .client = {.store = &server->store, .ctx = c}};
    list_append(&server->connections, &c->in_server);
    watch_take(&c->watch, server->job->host->loop, fd, POLLIN, connection_ready, c);
}

/* Listens where env_default_master will tell the ranks to call. GIVEN holds the variables that
 * options set. At a loopback address no other host can be a client, so none is let in. */
static int listen_at_master(const struct host_world *w, const struct strv *given, struct error *err)
{
    const char *name = env_get(given, "MASTER_ADDR"), *port_text = env_get(given, "MASTER_PORT");
    struct address master = w->plan->master;
    uint32_t number = w->plan->master_port;

    if (name && span_is(span_of(name), "localhost"))
        master = address_loopback;
    else if (name && *name && !address_parse(span_of(name), &master))
        master = (struct address){0};
    if (port_text && *port_text)
        span_u32(span_of(port_text), UINT16_MAX, &number);

    uint16_t port = (uint16_t)number;
    int fd = net_listen(address_is_loopback(&master) ? &master : NULL, port, port, &port);
    if (fd < 0) {
        fail(err, "cannot open PyTorch's store on %s, port %u: %s", w->host->name, number,
             explain(errno));
        hint(err, "--master-port chooses another port");
    }
    return fd;
}

static size_t most_connections(const struct host_world *w)
{
    size_t limit = (size_t)getdtablesize();
    size_t reserved = MIN(RESERVED_DESCRIPTORS + RESERVED_PER_RANK * w->count, limit / 2);

    return MIN((size_t)CONNECTIONS_PER_RANK * w->plan->size, limit - reserved);
}

static struct torch_server *server_new(const struct host_world *w, const struct strv *given)
{
    static const struct listener_ops ops = {.accepted = accepted};
    struct error why;
    int fd = listen_at_master(w, given, &why);

    if (fd < 0) {
        world_fail(w, &why);
        return NULL;
    }

    struct torch_server *server = NEW(struct torch_server);
    *server = (struct torch_server){.job = w->job,
                                    .store = {.memory_max = STORE_MEMORY_MAX, .woken = woken},
                                    .connections_max = most_connections(w)};
    listener_start_take(&server->listener, w->host->loop, fd, &ops, server);
    return server;
}

bool torch_server_start(struct torch_server **server, const struct host_world *w)
{
    struct strv given = {0};

    if (!w->job->config.as_torchrun || w->ranks[0].rank != 0)
        return true;
    job_config_set_variables(&w->job->config, &w->plan->apps.v[0], &given);

    const char *promise = env_get(&given, "TORCHELASTIC_USE_AGENT_STORE");
    bool is_promised = promise && span_is(span_of(promise), "True");

    torch_server_free(*server);
    *server = is_promised ? server_new(w, &given) : NULL;
    strv_fini(&given);
    return *server || !is_promised;
}

void torch_server_free(struct torch_server *server)
{
    if (!server)
        return;
    listener_stop(&server->listener);
    LIST_FOR_EACH (c, &server->connections, struct connection, in_server)
        connection_free(c);
    torch_store_fini(&server->store);
    free(server);
}
