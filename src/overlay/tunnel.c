#include "overlay/tunnel.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "placement/host_set.h"

enum { WINDOW = 128 * 1024, CHUNK = 32 * 1024, TUNNELS_MAX = 256 };

struct tunnel {
    struct list_link link;
    struct tunnels *all;
    uint32_t host;
    uint32_t id; /* odd if the launcher opened the tunnel, and even if the daemon did */
    struct watch watch;
    struct buf arrived; /* from the other end, and not yet written to the socket */
    size_t in_flight;   /* bytes that were sent, and that the other end has yet to write */
    bool closing;       /* the other end has closed */
};

static uint64_t name_of(uint32_t host, uint32_t id)
{
    return (uint64_t)host << 32 | id;
}

static bool is_full(const struct tunnels *all)
{
    return !all->is_unlimited && all->open.count >= TUNNELS_MAX;
}

static void send_step(const struct tunnels *all, uint32_t host, struct msg_tunnel step)
{
    message_send(all->to,
                 &(struct message){.type = all->at_launcher ? MSG_TUNNEL_DOWN : MSG_TUNNEL_UP,
                                   .host = host,
                                   .tunnel = step});
}

static void tunnel_close(struct tunnel *t)
{
    struct tunnels *all = t->all;
    uint64_t name = name_of(t->host, t->id);

    if (!t->closing)
        send_step(all, t->host, (struct msg_tunnel){.id = t->id, .step = TUNNEL_CLOSE});
    all->answered -= t->id % 2 != all->at_launcher;
    list_remove(&all->open, &t->link);
    table_remove(&all->by_name, BYTES_OF(name));
    watch_close(&t->watch);
    buf_fini(&t->arrived);
    free(t);
}

/* After a failed write the socket is still read to its end, for the peer's last bytes. */
static void write_arrived(struct tunnel *t)
{
    size_t before = t->arrived.len;

    if (before && buf_write(&t->arrived, t->watch.fd) < 0 && errno != EAGAIN)
        buf_clear(&t->arrived);
    if (t->arrived.len < before && !t->closing)
        send_step(t->all, t->host,
                  (struct msg_tunnel){.id = t->id,
                                      .step = TUNNEL_TAKEN,
                                      .count = (uint32_t)(before - t->arrived.len)});
}

/* Returns false at the end of the socket's input. */
static bool read_and_send(struct tunnel *t)
{
    char chunk[CHUNK];
    ssize_t count = read(t->watch.fd, chunk, sizeof chunk);

    if (count <= 0)
        return count < 0 && errno == EAGAIN;
    t->in_flight += (size_t)count;
    send_step(
        t->all, t->host,
        (struct msg_tunnel){.id = t->id, .step = TUNNEL_DATA, .bytes = {chunk, (size_t)count}});
    return true;
}

static bool may_read(const struct tunnel *t)
{
    return !t->closing && t->in_flight < WINDOW;
}

static void serve(void *ctx)
{
    struct tunnel *t = ctx;

    write_arrived(t);
    if ((t->closing && !t->arrived.len) || (may_read(t) && !read_and_send(t)))
        tunnel_close(t);
    else
        watch_set(&t->watch, (may_read(t) ? POLLIN : 0) | (t->arrived.len ? POLLOUT : 0));
}

static void add_take(struct tunnels *all, uint32_t host, uint32_t id, int fd)
{
    struct tunnel *t = NEW(struct tunnel);
    uint64_t name = name_of(host, id);

    *t = (struct tunnel){.all = all, .host = host, .id = id};
    list_append(&all->open, &t->link);
    table_put(&all->by_name, BYTES_OF(name), t);
    watch_take(&t->watch, all->loop, fd, POLLIN, serve, t);
}

void tunnels_open_take(struct tunnels *all, uint32_t host, int fd, struct span purpose)
{
    uint32_t id = 2 * all->made++ + all->at_launcher;

    if (is_full(all)) {
        close(fd);
        return;
    }
    add_take(all, host, id, fd);
    send_step(all, host, (struct msg_tunnel){.id = id, .step = TUNNEL_OPEN, .bytes = purpose});
}

static bool answer(struct tunnels *all, const struct message *m)
{
    int ends[2];

    if (m->tunnel.id % 2 == all->at_launcher || is_full(all) ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    add_take(all, m->host, m->tunnel.id, ends[0]);
    all->answered++;
    all->answer(all->ctx, ends[1], m->tunnel.bytes);
    return true;
}

static void take_step(struct tunnel *t, const struct msg_tunnel *step)
{
    buf_add(&t->arrived, step->bytes);
    t->in_flight -= MIN(t->in_flight, step->count);
    t->closing |= step->step == TUNNEL_CLOSE;
    if (t->arrived.len > WINDOW + CHUNK) /* the other end has ignored the window */
        tunnel_close(t);
    else
        serve(t);
}

void tunnels_take(struct tunnels *all, const struct message *m)
{
    if (m->type == MSG_LOST || m->type == MSG_REATTACHED) {
        LIST_FOR_EACH (t, &all->open, struct tunnel, link)
            if (host_set_has(m->hosts, t->host))
                tunnel_close(t);
        return;
    }

    uint64_t name = name_of(m->host, m->tunnel.id);
    struct tunnel *known = table_get(&all->by_name, BYTES_OF(name));
    if (known)
        take_step(known, &m->tunnel);
    else if (m->tunnel.step == TUNNEL_DATA || (m->tunnel.step == TUNNEL_OPEN && !answer(all, m)))
        send_step(all, m->host, (struct msg_tunnel){.id = m->tunnel.id, .step = TUNNEL_CLOSE});
}

void tunnels_close(struct tunnels *all)
{
    LIST_FOR_EACH (t, &all->open, struct tunnel, link)
        tunnel_close(t);
    table_fini(&all->by_name, NULL);
}
