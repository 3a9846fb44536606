#include "status/server.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "status/print.h"

enum { ASKERS_MAX = 16, ASKER_PATIENCE_MS = 10000 };

struct asker {
    struct status_desk *desk;
    struct watch watch;
    struct timer deadline;
    uint8_t wants;
    struct buf answer;
};

socklen_t status_socket_name(struct sockaddr_un *name, uint32_t pid)
{
    *name = (struct sockaddr_un){.sun_family = AF_UNIX};

    int length =
        snprintf(name->sun_path + 1, sizeof name->sun_path - 1, "muster/%u/%u", geteuid(), pid);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

bool status_peer_is_us(int fd)
{
    struct ucred peer;

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid == geteuid();
}

static void dismiss(void *ctx)
{
    struct asker *a = ctx;

    a->desk->askers--;
    watch_close(&a->watch);
    timer_stop(&a->deadline);
    buf_fini(&a->answer);
    free(a);
}

static void surveyed(void *ctx, const struct survey *survey)
{
    struct asker *a = ctx;

    (a->wants & WANTS_JSON ? diagnosis_json : diagnosis_text)(survey, &a->answer);
    watch_set(&a->watch, POLLOUT);
    timer_start(&a->deadline, a->watch.loop, ASKER_PATIENCE_MS, dismiss, a);
}

static void ready(void *ctx)
{
    struct asker *a = ctx;

    if (a->answer.len) {
        if ((buf_write(&a->answer, a->watch.fd) < 0 && errno != EAGAIN) || a->answer.len == 0)
            dismiss(a);
    } else if (read(a->watch.fd, &a->wants, 1) == 1) {
        watch_set(&a->watch, 0);
        timer_stop(&a->deadline);
        survey_start(*a->desk->run, a->wants & WANTS_STACKS, surveyed, a);
    } else {
        dismiss(a);
    }
}

static void accept_asker(void *ctx)
{
    struct status_desk *desk = ctx;
    int fd = accept4(desk->listener.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    if (fd < 0 && errno == EMFILE)
        watch_close(&desk->listener); /* or it would wake us for ever */
    if (fd < 0)
        return;
    if (!status_peer_is_us(fd) || desk->askers == ASKERS_MAX) {
        close(fd);
        return;
    }

    struct asker *a = NEW(struct asker);
    a->desk = desk;
    desk->askers++;
    watch_take(&a->watch, desk->listener.loop, fd, POLLIN, ready, a);
    timer_start(&a->deadline, desk->listener.loop, ASKER_PATIENCE_MS, dismiss, a);
}

void status_desk_open(struct status_desk *desk, struct loop *loop, struct run *const *run)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct sockaddr_un name;
    socklen_t size = status_socket_name(&name, (uint32_t)getpid());

    *desk = (struct status_desk){.run = run};
    if (fd >= 0 && bind(fd, (struct sockaddr *)&name, size) == 0 && listen(fd, ASKERS_MAX) == 0)
        watch_take(&desk->listener, loop, fd, POLLIN, accept_asker, desk);
    else if (fd >= 0)
        close(fd);
}
