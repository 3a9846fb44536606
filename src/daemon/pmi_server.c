#include "daemon/pmi_server.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/log.h"
#include "daemon/last_words.h"
#include "daemon/world_ports.h"
#include "daemon/world_tmpdir.h"
#include "link/net.h"
#include "pmi/pmi.h"

enum {
    UNNAMED_MAX = 1024, /* callers that have not named their rank; all ranks may call at once */
    REFUSALS_SHOWN = 3,
    READS_PER_TURN = 16,
    PRINTED_MAX = 256,
    UNREAD_MAX = 256 * 1024, /* bytes that a rank may log through PMIx while output is held up */
    UNREAD_POLL_MS = 50,
};

struct pmi_server {
    struct local_host *host;
    bool (*is_stopped)(const struct host_world *w);
    locality_fn *locality;
    struct listener listener;
    uint16_t port;
    struct list unnamed; /* callers that have yet to name their rank */
    unsigned refusals;
    struct table printed;
    size_t unread; /* logged while the output was held up, by the client that is being served */
    struct world_ports ports;
    struct timer alarm;
};

struct pmi_connection {
    struct list_link link;    /* among its world's, or the unnamed */
    struct host_world *world; /* NULL while it is unnamed */
    struct rank *rank;        /* NULL unless this is the rank's PMI_FD */
    struct pmi_server *server;
    struct watch watch;
    struct pmi_client *client;
    struct timer stalled;
    bool was_stopped, by_port;
    bool peeks; /* each MSG_PEEK goes on from the last; see read_some */
    size_t unread;
};

static void connection_close(struct pmi_connection *c)
{
    if (c->rank)
        c->rank->pmi = NULL;
    list_remove(c->world ? &c->world->connections : &c->server->unnamed, &c->link);
    watch_close(&c->watch);
    timer_stop(&c->stalled);
    pmi_client_free(c->client);
    free(c);
}

static void refuse(struct pmi_server *s, const struct error *why)
{
    if (s->refusals++ < REFUSALS_SHOWN)
        notice("%s", why->cause);
}

static void flush(struct pmi_connection *c)
{
    struct buf *out = pmi_client_output(c->client);

    if (out->len && buf_write(out, c->watch.fd) < 0 && errno != EAGAIN)
        buf_clear(out);
}

static void drop(struct pmi_connection *c, const struct error *why)
{
    const struct host_world *w = host_find_world(c->server->host, pmi_client_world(c->client));

    flush(c);
    if (w)
        world_fail(w, why);
    else
        refuse(c->server, why);
    connection_close(c);
}

static void hang_up(struct pmi_connection *c)
{
    struct error why;

    if (pmi_client_is_midway(c->client, &why))
        drop(c, &why);
    else
        connection_close(c);
}

/* A caller that has not named itself could be any rank. */
static bool may_be_stopped(const struct pmi_connection *c)
{
    LIST_FOR_EACH (w, &c->server->host->worlds, struct host_world, link)
        if ((!c->world || c->world == w) && c->server->is_stopped(w))
            return true;
    return false;
}

/* Half a message is a fault only after two checks in a row that find its sender free to go on. */
static void check_stalled(void *ctx)
{
    struct pmi_connection *c = ctx;
    struct local_host *host = c->server->host;
    bool stopped = may_be_stopped(c);

    if (!stopped && !c->was_stopped) {
        hang_up(c);
        return;
    }
    c->was_stopped = stopped;
    timer_start(&c->stalled, host->loop, host->config.host_ms / 2, check_stalled, c);
}

static void resume_connections(struct host_world *w)
{
    LIST_FOR_EACH (c, &w->connections, struct pmi_connection, link)
        if (!c->watch.events)
            watch_set(&c->watch, POLLIN);
}

/* Moves a caller that has named itself to its world, and has the world's directory made. A PMIx
 * client's next request is for the job's description, which names that directory. */
static bool join_world(struct pmi_connection *c, struct host_world *w)
{
    if (!w || w->stage >= STAGE_REMOVING)
        return false;
    list_remove(&c->server->unnamed, &c->link);
    list_append(&w->connections, &c->link);
    c->world = w;
    world_tmpdir_request(w, resume_connections);
    return true;
}

static bool output_is_held_up(const struct host_world *w)
{
    return w->job->output_paused || node_is_congested(w->streams.node, LANE_STDERR);
}

/* As a write to a full pipe does, this holds up a rank that logs more than is being read. */
static void await_reader(void *ctx)
{
    struct pmi_connection *c = ctx;

    if (output_is_held_up(c->world)) {
        timer_start(&c->stalled, c->server->host->loop, UNREAD_POLL_MS, await_reader, c);
        return;
    }
    c->unread = 0;
    watch_set(&c->watch, pmi_client_output(c->client)->len ? POLLOUT : POLLIN);
}

/* False if the connection is gone. */
static bool serve(struct pmi_connection *c, struct span bytes)
{
    struct local_host *host = c->server->host;
    struct buf *out = pmi_client_output(c->client);
    struct error why;

    if (c->world && !c->world->used_pmi) {
        c->world->used_pmi = true;
        segments_note_world(&host->files->segments, c->world->plan->id, c->world->plan->name);
    }
    c->server->unread = 0;
    for (bool more = true; more; bytes = NO_BYTES) {
        if (!pmi_client_feed(c->client, bytes, &why)) {
            drop(c, &why);
            return false;
        }
        more = out->len;
        flush(c);
        more = more && out->len == 0;
    }

    uint32_t world = pmi_client_world(c->client);
    if (!c->world && world && !join_world(c, host_find_world(host, world))) {
        connection_close(c);
        return false;
    }
    c->was_stopped = true;
    if (c->world && !pmi_client_is_midway(c->client, &why))
        timer_stop(&c->stalled);
    else if (host->config.host_ms)
        timer_start(&c->stalled, host->loop, host->config.host_ms / 2, check_stalled, c);

    bool waits = !c->rank && c->world && c->world->tmpdir_request;
    c->unread += c->server->unread;
    if (c->unread > UNREAD_MAX) {
        timer_start(&c->stalled, host->loop, UNREAD_POLL_MS, await_reader, c);
        waits = true;
    }
    watch_set(&c->watch, out->len ? POLLOUT : waits ? 0 : POLLIN);
    return true;
}

/* Serves what has come, in up to READS pieces: a rank that shares our CPU has often asked again by
 * the time that its answer is written. False if nothing had come, or the connection is gone.
 *
 * To take bytes from a Unix socket wakes their sender, who is waiting for the answer and goes back
 * to sleep. So there requests are only looked at, and are taken once they have been answered. */
static bool read_some(struct pmi_connection *c, int reads)
{
    static char chunk[65536];
    int fd = c->watch.fd, flags = MSG_DONTWAIT | (c->peeks ? MSG_PEEK : 0);
    size_t seen = 0;

    do {
        ssize_t count = recv(fd, chunk, sizeof chunk - seen, flags);

        if (count == 0 || (count < 0 && errno != EAGAIN)) {
            hang_up(c);
            return false;
        }
        if (count < 0)
            break;
        if (!serve(c, (struct span){chunk, (size_t)count}))
            return false;
        seen += (size_t)count;
    } while (--reads && seen < sizeof chunk && c->watch.events == POLLIN);
    return seen && (!c->peeks || recv(fd, chunk, seen, MSG_DONTWAIT) > 0);
}

/* The option is read back, since a sandbox's kernel may accept options that it lacks. */
static bool make_peeks_advance(int fd)
{
    int offset = 0;

    return setsockopt(fd, SOL_SOCKET, SO_PEEK_OFF, &offset, sizeof offset) == 0 &&
           getsockopt(fd, SOL_SOCKET, SO_PEEK_OFF, &offset, &(socklen_t){sizeof offset}) == 0;
}

static void ready(void *ctx)
{
    struct pmi_connection *c = ctx;

    if (c->watch.events == POLLOUT)
        serve(c, NO_BYTES);
    else if (read_some(c, READS_PER_TURN) && c->rank && !c->peeks)
        c->peeks = make_peeks_advance(c->watch.fd);
}

void pmi_server_catch_up_world(struct host_world *w)
{
    LIST_FOR_EACH (c, &w->connections, struct pmi_connection, link)
        if (c->watch.events == POLLIN)
            read_some(c, 1);
}

void pmi_server_catch_up(struct rank *r)
{
    enum { SOCKETFUL = 8 }; /* reads; a child of the rank may go on writing */

    for (int i = 0; i < SOCKETFUL && r->pmi && read_some(r->pmi, 1); i++)
        continue;
    if (!world_ports_has(&r->world->host->pmi_server->ports, r->world->plan->id))
        return;
    LIST_FOR_EACH (c, &r->world->connections, struct pmi_connection, link)
        if (c->by_port)
            read_some(c, 1);
}

static struct pmi_connection *connection_new(struct pmi_server *s, int fd, struct list *list)
{
    struct pmi_connection *c = NEW(struct pmi_connection);

    c->server = s;
    list_append(list, &c->link);
    watch_take(&c->watch, s->host->loop, fd, POLLIN, ready, c);
    return c;
}

int pmi_server_connect(struct rank *r)
{
    struct host_world *w = r->world;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    r->pmi = connection_new(w->host->pmi_server, ends[0], &w->connections);
    r->pmi->client = pmi_client_for_rank(w->host->pmi, w->plan->id, r->rank, r->pmi);
    r->pmi->world = w;
    r->pmi->rank = r;
    return ends[1];
}

/* PMI-1 has no secret to show, so the kernel must vouch for the caller. */
static void accepted_for_world(void *ctx, uint32_t world, int fd)
{
    struct pmi_server *s = ctx;
    struct host_world *w = host_find_world(s->host, world);
    enum socket_owner owner = net_peer_owner(fd);
    struct error why;

    if (owner != OWNER_US) {
        fail(&why, "refused a caller on the PMI port of %s: it is not known to be this user's",
             s->host->name);
        if (owner != OWNER_GONE)
            refuse(s, &why);
        close(fd);
        return;
    }

    struct pmi_connection *c = connection_new(s, fd, &w->connections);
    c->client = pmi_client_for_port(s->host->pmi, world, c);
    c->world = w;
    c->by_port = true;
}

uint16_t pmi_server_world_port(const struct host_world *w)
{
    uint16_t port = world_ports_open(&w->host->pmi_server->ports, w->plan->id);
    struct error why;

    if (!port) {
        fail(&why, "cannot listen on loopback for PMI on %s: %s", w->host->name, explain(errno));
        world_fail(w, &why);
    }
    return port;
}

void pmi_server_close_world(struct host_world *w)
{
    world_ports_close(&w->host->pmi_server->ports, w->plan->id);
    LIST_FOR_EACH (c, &w->connections, struct pmi_connection, link)
        connection_close(c);
}

static void starved(void *ctx, int errnum)
{
    const struct pmi_server *s = ctx;
    struct error why;

    fail(&why, "cannot accept a rank's PMIx call on %s: %s", s->host->name, explain(errnum));
    LIST_FOR_EACH (w, &s->host->worlds, struct host_world, link)
        if (w->stage == STAGE_RUNNING)
            world_fail(w, &why);
}

static void accepted(void *ctx, int fd)
{
    struct pmi_server *s = ctx;
    enum socket_owner owner = net_peer_owner(fd);
    struct error why;

    /* Where the kernel cannot say, the caller must still know a world's secret name. */
    if (owner == OWNER_OTHER || owner == OWNER_GONE) {
        fail(&why, "refused a caller on the PMIx port of %s: it is another user's", s->host->name);
        if (owner == OWNER_OTHER)
            refuse(s, &why);
        close(fd);
        return;
    }
    if (s->unnamed.count == UNNAMED_MAX)
        connection_close(LIST_ITEM(s->unnamed.first, struct pmi_connection, link));

    struct pmi_connection *c = connection_new(s, fd, &s->unnamed);
    c->client = pmi_client_for_caller(s->host->pmi, c);
    serve(c, NO_BYTES);
}

static void on_output(void *handle)
{
    struct pmi_connection *c = handle;

    flush(c);
    if (pmi_client_output(c->client)->len)
        watch_set(&c->watch, POLLOUT);
}

static void on_send(void *ctx, const struct message *m)
{
    message_send(((struct local_host *)ctx)->tree, m);
}

/* Prints what a rank logs through PMIx. Ranks tend to log the same text, so each is shown once for
 * each world and host. */
static void on_print(void *ctx, uint32_t world, uint32_t rank, struct span text)
{
    struct local_host *host = ctx;
    struct table *printed = &host->pmi_server->printed;
    struct host_world *w = host_find_world(host, world);
    uint32_t key[] = {world, fnv1a(text)};

    if (printed->count == PRINTED_MAX)
        table_fini(printed, NULL);
    if (!w || text.len == 0 || table_put(printed, BYTES_OF(key), host))
        return;
    if (output_is_held_up(w))
        host->pmi_server->unread += text.len;
    last_words_add_stderr(&w->streams.last_words, rank, text, loop_now(host->loop));
    message_send(host->tree,
                 &(struct message){MSG_STDERR, world,
                                   .output = {rank, text.ptr[text.len - 1] != '\n', text}});
}

static const char *on_tmpdir(void *ctx, uint32_t world)
{
    const struct host_world *w = host_find_world(ctx, world);

    return w ? w->tmpdir : NULL;
}

static void on_put(void *ctx, uint32_t world, struct span value)
{
    segments_note_put(&((struct local_host *)ctx)->files->segments, world, value);
}

static bool on_locality(void *ctx, uint32_t world, uint32_t local_rank, struct buf *locality,
                        struct buf *cpus)
{
    const struct host_world *w = host_find_world(ctx, world);

    return w && w->host->pmi_server->locality(w, local_rank, locality, cpus);
}

static const char *on_hwloc_xml(void *ctx, uint32_t world)
{
    const struct host_world *w = host_find_world(ctx, world);

    return w ? w->hwloc_xml : NULL;
}

static uint64_t on_now(void *ctx)
{
    return loop_now(((struct local_host *)ctx)->loop);
}

static void alarm_rang(void *ctx)
{
    pmi_expire(((struct local_host *)ctx)->pmi);
}

static void on_set_alarm(void *ctx, uint64_t at)
{
    struct local_host *host = ctx;

    timer_start(&host->pmi_server->alarm, host->loop, at - MIN(at, on_now(host)), alarm_rang, host);
}

void pmi_server_start(struct local_host *host, bool (*is_stopped)(const struct host_world *w),
                      locality_fn *locality)
{
    static const struct pmi_ops ops = {on_output,   on_send,      on_print, on_tmpdir,   on_put,
                                       on_locality, on_hwloc_xml, on_now,   on_set_alarm};
    static const struct listener_ops listener_ops = {accepted, starved};
    struct pmi_server *s = host->pmi_server = NEW(struct pmi_server);

    *s = (struct pmi_server){.host = host, .is_stopped = is_stopped, .locality = locality};
    s->ports = (struct world_ports){.loop = host->loop, .accepted = accepted_for_world, .ctx = s};
    host->pmi = pmi_new(host->number, host->name, &ops, host);
    if (host->config.pooled)
        pmi_share_names(host->pmi);

    int fd = net_listen(&address_loopback, 0, 0, &s->port);
    if (fd >= 0)
        listener_start_take(&s->listener, host->loop, fd, &listener_ops, s);
    else
        trace("no PMIx on this host: cannot listen on loopback: %s", explain(errno));
}

void pmi_server_stop(struct local_host *host)
{
    struct pmi_server *s = host->pmi_server;

    LIST_FOR_EACH (c, &s->unnamed, struct pmi_connection, link)
        connection_close(c);
    listener_stop(&s->listener);
    timer_stop(&s->alarm);
    world_ports_fini(&s->ports);
    table_fini(&s->printed, NULL);
    pmi_free(host->pmi);
    free(s);
}

uint16_t pmi_server_port(const struct local_host *host)
{
    return host->pmi_server->port;
}
