#include "daemon/launches.h"

#include <unistd.h>

#include "base/env.h"
#include "daemon/pool_socket.h"
#include "link/key.h"
#include "status/sockets.h"

static void accepted(void *ctx, int fd)
{
    const struct launch_port *port = ctx;
    struct buf purpose = {0};

    buf_u32(&purpose, port->host);
    if (status_peer_is_us(fd))
        tunnels_open_take(port->tunnels, port->host, fd, buf_span(&purpose));
    else
        close(fd);
    buf_fini(&purpose);
}

void launches_offer(struct launch_port *port, uint32_t job, struct job_config *config,
                    const char *host_name)
{
    static const struct listener_ops ops = {.accepted = accepted};
    bool has_gpus = config->binding.gpus;

    if (!port->name)
        port->name = random_hex(12);

    /* If there is no socket, a launch fails to connect. That is better than one that ignores the
     * pool. */
    int fd = port->listener.ops ? -1 : pool_socket_listen(port->name);
    if (fd >= 0)
        listener_start_take(&port->listener, port->tunnels->loop, fd, &ops, port);
    env_put_take(&config->overrides, xformat(POOL_VARIABLE "=%s/%u%s%s", port->name, job,
                                             has_gpus ? "/" : "", has_gpus ? host_name : ""));
}

void launches_stop(struct launch_port *port)
{
    listener_stop(&port->listener);
    xreplace(&port->name, NULL);
}
