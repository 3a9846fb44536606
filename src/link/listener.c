#include "link/listener.h"

#include <errno.h>
#include <sys/socket.h>

enum {
    ACCEPTS_PER_TURN = 16, /* so that other work advances during a flood of calls */
    PAUSE_MS = 100,
};

/* Whether accept failed for lack of a resource. Such a failure leaves the call in the kernel's
 * queue, so the socket stays readable. */
static bool is_shortage(int errnum)
{
    return errnum == EMFILE || errnum == ENFILE || errnum == ENOBUFS || errnum == ENOMEM;
}

static void resume(void *ctx)
{
    struct listener *l = ctx;

    watch_set(&l->watch, POLLIN);
}

/* accept claims a descriptor before it looks at the queue, so it reports a shortage even when
 * nobody is waiting. */
static bool has_waiting_call(const struct listener *l)
{
    return poll(&(struct pollfd){l->watch.fd, POLLIN, 0}, 1, 0) != 0;
}

static void readable(void *ctx)
{
    struct listener *l = ctx;
    bool stopped = false;

    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int fd = accept4(l->watch.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC), errnum = errno;

        if (fd < 0 && is_shortage(errnum) && has_waiting_call(l)) {
            watch_set(&l->watch, 0);
            timer_start(&l->pause, l->watch.loop, PAUSE_MS, resume, l);
            if (l->ops->starved)
                l->ops->starved(l->ctx, errnum);
        }
        if (fd < 0)
            return;
        l->stopped = &stopped;
        l->ops->accepted(l->ctx, fd);
        if (stopped)
            return;
        l->stopped = NULL;
    }
}

void listener_start_take(struct listener *l, struct loop *loop, int fd,
                         const struct listener_ops *ops, void *ctx)
{
    *l = (struct listener){.ops = ops, .ctx = ctx};
    watch_take(&l->watch, loop, fd, POLLIN, readable, l);
}

void listener_stop(struct listener *l)
{
    if (l->stopped)
        *l->stopped = true;
    l->stopped = NULL;
    timer_stop(&l->pause);
    watch_close(&l->watch);
}
