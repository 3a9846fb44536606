#include "daemon/world_ports.h"

#include "link/listener.h"
#include "link/net.h"

struct port {
    struct world_ports *all;
    uint32_t world;
    uint16_t number;
    struct listener listener;
};

static void accepted(void *ctx, int fd)
{
    const struct port *port = ctx;

    port->all->accepted(port->all->ctx, port->world, fd);
}

uint16_t world_ports_open(struct world_ports *all, uint32_t world)
{
    static const struct listener_ops ops = {accepted};
    struct port *port = table_get(&all->by_world, BYTES_OF(world));
    uint16_t number;

    if (port)
        return port->number;

    int fd = net_listen(&address_loopback, 0, 0, &number);
    if (fd < 0)
        return 0;
    port = NEW(struct port);
    *port = (struct port){all, world, number};
    table_put(&all->by_world, BYTES_OF(world), port);
    listener_start_take(&port->listener, all->loop, fd, &ops, port);
    return number;
}

bool world_ports_has(const struct world_ports *all, uint32_t world)
{
    return table_get(&all->by_world, BYTES_OF(world));
}

static void port_free(void *ctx)
{
    struct port *port = ctx;

    if (port)
        listener_stop(&port->listener);
    free(port);
}

void world_ports_close(struct world_ports *all, uint32_t world)
{
    port_free(table_remove(&all->by_world, BYTES_OF(world)));
}

void world_ports_fini(struct world_ports *all)
{
    table_fini(&all->by_world, port_free);
}
