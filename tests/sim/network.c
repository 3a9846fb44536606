/* Addresses, and calls to the launcher's ports. Ranks call only their own daemon. */
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "link/net.h"
#include "sim/sim.h"

struct connection {
    struct file *caller;
    uint16_t port;
};

/* By port. The input of each is the descriptors that wait to be accepted. */
static struct file *listeners[8];
static uint16_t last_port;

static struct address address_of(const struct process *p)
{
    uint32_t number = p->host + 2; /* the launcher is first */

    return (struct address){
        .size = 4,
        .prefix = 8,
        .bytes = {10, (uint8_t)(number >> 16), (uint8_t)(number >> 8), (uint8_t)number}};
}

REPLACE(void, net_each_interface, void (*visit)(void *, const char *, const struct address *),
        void *ctx)
{
    struct address own = address_of(sim.current);

    visit(ctx, "eth0", &own);
}

REPLACE(struct address, net_local_end, int fd, uint16_t *port)
{
    return address_of(file_of(fd)->owner);
}

REPLACE(struct address, net_remote_end, int fd, uint16_t *port)
{
    return address_of(file_of(fd)->peer->owner);
}

/* The kernel of a frozen daemon still acknowledges. */
REPLACE(bool, net_is_silent, int fd, uint32_t patience_ms)
{
    const struct file *f = file_of(fd);
    uint64_t cut_at = MIN(f->owner->cut_at, f->peer->owner->cut_at);

    return cut_at != NEVER && sim.now - cut_at >= (uint64_t)patience_ms * 1000;
}

REPLACE(int, net_listen, const struct address *only, uint16_t first, uint16_t last, uint16_t *port)
{
    struct file *f = file_new(sim.current);

    *port = 1;
    if (only && !sim.current->pmix_port)
        sim.current->pmix_port = f;
    if (sim.current != &sim.launcher)
        return f->fd;
    if (++last_port == LENGTH(listeners))
        sim_wrong("the launcher has opened too many ports");
    f->references++; /* so that a call can find it closed */
    listeners[ *port = last_port] = f;
    return f->fd;
}

struct file *network_call_pmix_port(struct process *p)
{
    struct process *before = process_enter(p);
    int ends[2];

    file_pair(p, p, ends);

    struct file *caller = file_of(ends[0]);
    caller->references++;
    close(ends[0]);
    file_receive(p->pmix_port, BYTES_OF(ends[1]));
    process_enter(before);
    return caller;
}

REPLACE(enum socket_owner, net_peer_owner, int fd)
{
    return OWNER_US;
}

static void call_arrives(void *ctx)
{
    struct connection *c = ctx;
    struct file *caller = c->caller, *listener = c->port <= last_port ? listeners[c->port] : NULL;

    if (caller->fd >= 0 && caller->owner->cut_at == NEVER) {
        caller->refused = !listener || listener->fd < 0;
        if (!caller->refused) {
            caller->peer = file_new(&sim.launcher);
            caller->peer->peer = caller;
            caller->peer->remote = true;
            file_receive(listener, BYTES_OF(caller->peer->fd));
            sim.result->calls++;
        }
        file_connected(caller);
    }
    free(c);
}

REPLACE(int, net_connect, const struct address *to, uint16_t port, bool speaks_first)
{
    struct connection *c = sim_alloc(sizeof *c);
    struct address launcher = address_of(&sim.launcher);

    *c =
        (struct connection){file_new(sim.current), memcmp(to->bytes, launcher.bytes, 4) ? 0 : port};
    c->caller->remote = c->caller->connecting = true;
    sim_at(sim.now + sim.s->costs.latency + sim_jitter(), call_arrives, c);
    return c->caller->fd;
}

REPLACE(int, net_connect_error, int fd)
{
    return file_of(fd)->refused ? ECONNREFUSED : 0;
}

REPLACE(int, accept4, int listener, struct sockaddr *from, socklen_t *size, int flags)
{
    int fd;

    return read(listener, &fd, sizeof fd) < 0 ? -1 : fd;
}
