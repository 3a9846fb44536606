/* Pipes, sockets and epoll. No two processes have a descriptor of the same number. A write is never
 * short, but what crosses the network may arrive in two pieces. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "sim/sim.h"

enum { FIRST_FD = 4, EPOLL_FD = 3 };

struct packet {
    struct file *to;
    size_t size;
    char bytes[];
};

static struct file **files;
static size_t nfiles = FIRST_FD, capacity;

static int failure(int errnum)
{
    errno = errnum;
    return -1;
}

struct file *file_new(struct process *owner)
{
    struct file *f = sim_alloc(sizeof *f);

    if (nfiles >= capacity)
        files = xrealloc(files ? files : sim_alloc(1), (capacity = 2 * nfiles) * sizeof(void *));
    *f = (struct file){owner, .fd = (int)nfiles, .references = 1};
    owner->descriptors++;
    sim.result->descriptors = MAX(sim.result->descriptors, owner->descriptors);
    return files[nfiles++] = f;
}

struct file *file_of(int fd)
{
    if (fd < FIRST_FD)
        return NULL;
    if ((size_t)fd >= nfiles || !files[fd] || (sim.current && files[fd]->owner != sim.current))
        sim_wrong("a descriptor was used that is not open");
    return files[fd];
}

void file_pair(struct process *a, struct process *b, int ends[2])
{
    struct file *one = file_new(a), *other = file_new(b);

    one->peer = other;
    other->peer = one;
    one->remote = other->remote = a != b;
    ends[0] = one->fd;
    ends[1] = other->fd;
}

static unsigned ready_events(const struct file *f)
{
    return f->events & ((f->connecting ? 0 : EPOLLOUT) | (f->input.len || f->ended ? EPOLLIN : 0));
}

static void list_if_ready(struct file *f)
{
    if (!f->listed && ready_events(f)) {
        f->listed = true;
        list_append(&f->owner->ready, &f->in_ready);
    }
}

static void unlist(struct file *f)
{
    if (f->listed)
        list_remove(&f->owner->ready, &f->in_ready);
    f->listed = false;
}

void file_receive(struct file *f, struct span bytes)
{
    if (!f->references)
        return;
    sim_append(&f->input, bytes);
    f->ended |= bytes.len == 0;
    list_if_ready(f);
    if (f->rank)
        rank_take_reply(f->rank);
    else if (ready_events(f))
        process_wake(f->owner);
}

void file_connected(struct file *f)
{
    f->connecting = false;
    list_if_ready(f);
    process_wake(f->owner);
}

static uint64_t spend_on(struct process *p, size_t size)
{
    p->bytes += size;
    sim.result->messages += p == &sim.launcher;
    sim.result->bytes = MAX(sim.result->bytes, p->bytes);
    return sim_spend(p, sim.s->costs.message + sim.s->costs.megabyte * size / 1000000);
}

static void arrive(void *ctx)
{
    struct packet *packet = ctx;
    struct file *to = packet->to;

    if (to->owner->cut_at == NEVER && to->peer->owner->cut_at == NEVER)
        file_receive(to, (struct span){packet->bytes, packet->size});
    free(packet);
}

static void transmit(struct file *to, uint64_t sent, struct span bytes)
{
    struct packet *packet = sim_alloc(sizeof *packet + bytes.len);
    uint64_t at = sent + sim.s->costs.latency + sim_jitter();

    *packet = (struct packet){to, bytes.len};
    memcpy(packet->bytes, bytes.ptr, bytes.len);
    to->last_arrival = MAX(to->last_arrival, at);
    sim_at(to->last_arrival, arrive, packet);
}

void file_send(struct file *f, struct span bytes)
{
    if (!f->peer)
        return;
    if (!f->remote) {
        file_receive(f->peer, bytes);
        return;
    }

    uint64_t sent = spend_on(f->owner, bytes.len);
    if (sim.s->jitter && bytes.len > 1 && sim_draw(16) == 0)
        transmit(f->peer, sent, span_take(&bytes, 1 + sim_draw(bytes.len - 1)));
    transmit(f->peer, sent, bytes);
}

/* The ends of a link stay, since packets may be on their way. */
void file_drop(struct file *f)
{
    if (--f->references)
        return;
    file_send(f, NO_BYTES);
    buf_fini(&f->input);
    if (f->remote)
        return;
    if (f->peer)
        f->peer->peer = NULL;
    free(f);
}

static void close_file(struct file *f)
{
    files[f->fd] = NULL;
    f->fd = -1;
    f->events = 0;
    f->owner->descriptors--;
    unlist(f);
    file_drop(f);
}

void files_close_all(struct process *p)
{
    for (size_t fd = FIRST_FD; p->descriptors; fd++)
        if (files[fd] && files[fd]->owner == p)
            close_file(files[fd]);
}

REPLACE(int, close, int fd)
{
    struct file *f = file_of(fd);

    if (f)
        close_file(f);
    return 0;
}

REPLACE(ssize_t, recv, int fd, void *out, size_t size, int flags)
{
    struct file *f = file_of(fd);

    if (!f->input.len)
        return f->ended ? 0 : failure(EAGAIN);
    meter_pause();
    size = MIN(size, f->input.len);
    memcpy(out, f->input.ptr, size);
    if (!(flags & MSG_PEEK))
        buf_consume(&f->input, size);
    if (!f->input.len)
        buf_fini(&f->input);
    if (f->remote)
        spend_on(f->owner, size);
    meter_resume();
    return (ssize_t)size;
}

REPLACE(ssize_t, read, int fd, void *out, size_t size)
{
    return file_of(fd) ? __wrap_recv(fd, out, size, 0) : (ssize_t)tasks_read(out, size);
}

REPLACE(ssize_t, write, int fd, const void *bytes, size_t size)
{
    struct file *f = file_of(fd);

    if (!f || !f->peer)
        return failure(EPIPE);
    meter_pause();
    if (size)
        file_send(f, (struct span){bytes, size});
    meter_resume();
    return (ssize_t)size;
}

REPLACE(int, pipe2, int ends[2], int flags)
{
    file_pair(sim.current, sim.current, ends);
    return 0;
}

REPLACE(int, socketpair, int domain, int type, int protocol, int ends[2])
{
    return __wrap_pipe2(ends, 0);
}

REPLACE(int, fcntl, int fd, int command, ...)
{
    return 0;
}

REPLACE(int, epoll_create1, int flags)
{
    return EPOLL_FD;
}

REPLACE(int, epoll_ctl, int epoll, int operation, int fd, struct epoll_event *event)
{
    struct file *f = file_of(fd);

    if (!f)
        return failure(EPERM);
    f->events = operation == EPOLL_CTL_DEL ? 0 : (uint8_t)event->events;
    f->data = event->data.ptr;
    list_if_ready(f);
    return 0;
}

bool files_are_ready(struct process *p)
{
    LIST_FOR_EACH (f, &p->ready, struct file, in_ready)
        if (!ready_events(f))
            unlist(f);
    return p->ready.count;
}

REPLACE(int, epoll_wait, int epoll, struct epoll_event *out, int most, int timeout)
{
    struct process *p = sim.current;

    process_wait(timeout);
    files_are_ready(p);

    size_t count = MIN((size_t)most, p->ready.count);
    for (size_t i = 0; i < count; i++) {
        struct file *f = LIST_ITEM(p->ready.first, struct file, in_ready);

        out[i] = (struct epoll_event){ready_events(f), {.ptr = f->data}};
        unlist(f);
        list_if_ready(f);
    }
    return (int)count;
}
