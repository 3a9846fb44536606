#include "boot/agent/confirm.h"

#include <sodium.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static struct sockaddr_un socket_name(const struct noise_hello *hello)
{
    static const char prefix[] = "\0muster-key-";
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    struct buf claim = {0};
    struct key hash;

    buf_add(&claim, BYTES_OF(hello->job));
    buf_u64(&claim, hello->ticket);
    buf_add(&claim, BYTES_OF(hello->claimed));
    crypto_hash_sha256(hash.bytes, (const uint8_t *)claim.ptr, claim.len);
    buf_fini(&claim);
    memcpy(name.sun_path, prefix, sizeof prefix);
    sodium_bin2hex(name.sun_path + sizeof prefix - 1, 2 * KEY_SIZE + 1, hash.bytes, KEY_SIZE);
    return name;
}

int confirm_offer(const struct noise_hello *hello)
{
    struct sockaddr_un name = socket_name(hello);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd >= 0 &&
        (bind(fd, (struct sockaddr *)&name, sizeof name) < 0 || listen(fd, SOMAXCONN) < 0)) {
        close(fd);
        return -1;
    }
    return fd;
}

/* A connection that is never accepted still tells who called listen. */
int confirm_check(const struct noise_hello *hello)
{
    struct sockaddr_un name = socket_name(hello);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct ucred owner;
    bool ours = fd >= 0 && connect(fd, (struct sockaddr *)&name, sizeof name) == 0 &&
                getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &owner, &(socklen_t){sizeof owner}) == 0 &&
                owner.uid == geteuid();

    if (fd >= 0)
        close(fd);
    return ours ? CONFIRM_YES : CONFIRM_NO;
}
