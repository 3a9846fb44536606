#include "daemon/pool_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "status/sockets.h"

enum { BACKLOG = 4096 };

static socklen_t address_of(const char *name, struct sockaddr_un *out)
{
    *out = (struct sockaddr_un){.sun_family = AF_UNIX};

    int length = snprintf(out->sun_path + 1, sizeof out->sun_path - 1, "muster-pool/%.64s", name);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

static int close_with(int fd, int error)
{
    close(fd);
    errno = error;
    return -1;
}

int pool_socket_listen(const char *name)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct sockaddr_un address;
    socklen_t size = address_of(name, &address);

    if (fd >= 0 && (bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, BACKLOG) < 0))
        return close_with(fd, errno);
    return fd;
}

int pool_socket_connect(const char *name)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address;
    socklen_t size = address_of(name, &address);

    if (fd < 0)
        return -1;
    if (connect(fd, (struct sockaddr *)&address, size) < 0)
        return close_with(fd, errno);
    if (!status_peer_is_us(fd))
        return close_with(fd, EACCES);
    fcntl(fd, F_SETFL, O_NONBLOCK);
    return fd;
}
