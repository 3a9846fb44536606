#include "rank/rdma.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"

/* A container sees all of its host's devices in /sys, even those that it was not given. */
static bool can_open(const char *root, const char *device)
{
    char *directory = xformat("%s/sys/class/infiniband_verbs", root);
    struct strv nodes = {0};
    struct buf name = {0};
    int fd = -1;

    file_list(directory, &nodes);
    for (size_t i = 0; fd < 0 && i < nodes.count; i++) {
        if (!span_is(file_read_at(&name, "%s/%s/ibdev", directory, nodes.v[i]), device))
            continue;
        buf_clear(&name);
        buf_printf(&name, "%s/dev/infiniband/%s", root, nodes.v[i]);
        fd = open(buf_string(&name), O_RDWR | O_CLOEXEC);
    }
    if (fd >= 0)
        close(fd);
    buf_fini(&name);
    strv_fini(&nodes);
    free(directory);
    return fd >= 0;
}

/* UCX drives channel adapters, which are node type 1, and Amazon's EFA, whose node type is
 * "unspecified". It does not drive iWARP or usNIC adapters. Leaving a good device out would slow
 * the job, so a device that does not tell its type is kept. */
static bool is_usable_device(const char *root, const char *device)
{
    static const char amazon[] = "0x1d0f";
    struct buf text = {0};
    bool is_efa = span_is(
        file_read_at(&text, "%s/sys/class/infiniband/%s/device/vendor", root, device), amazon);
    struct span type = file_read_at(&text, "%s/sys/class/infiniband/%s/node_type", root, device);
    bool usable = type.len == 0 || ((is_efa || span_skip(&type, "1:")) && can_open(root, device));

    buf_fini(&text);
    return usable;
}

/* A port must be in state 4, which is active, and have an address. Addresses that belong to another
 * network namespace read as empty. */
static bool is_usable_port(const char *directory, const char *port)
{
    char *table = xformat("%s/%s/gids", directory, port);
    struct strv gids = {0};
    struct buf text = {0};
    bool active = span_among(file_read_at(&text, "%s/%s/state", directory, port), "4:*");

    if (active)
        file_list(table, &gids);

    bool has_address = gids.count == 0;
    for (size_t i = 0; !has_address && i < gids.count; i++) {
        struct span gid = file_read_at(&text, "%s/%s", table, gids.v[i]);

        has_address = gid.len && !span_is(gid, "0000:0000:0000:0000:0000:0000:0000:0000") &&
                      !span_is(gid, "fe80:0000:0000:0000:0000:0000:0000:0000");
    }
    buf_fini(&text);
    strv_fini(&gids);
    free(table);
    return active && has_address;
}

void rdma_list_ports(const char *root, struct strv *ports)
{
    char *all = xformat("%s/sys/class/infiniband", root);
    struct strv devices = {0};

    file_list(all, &devices);
    for (size_t i = 0; i < devices.count; i++) {
        char *directory = xformat("%s/%s/ports", all, devices.v[i]);
        struct strv numbers = {0};

        if (is_usable_device(root, devices.v[i]))
            file_list(directory, &numbers);
        for (size_t j = 0; j < numbers.count; j++)
            if (is_usable_port(directory, numbers.v[j]))
                strv_add_take(ports, xformat("%s:%s", devices.v[i], numbers.v[j]));
        strv_fini(&numbers);
        free(directory);
    }
    strv_fini(&devices);
    free(all);
}

/* Of the drivers that UCX can use, only Soft-RoCE's names a parent interface. */
bool rdma_has_soft_roce(const char *root)
{
    char *all = xformat("%s/sys/class/infiniband", root);
    struct strv devices = {0};
    struct buf parent = {0};

    file_list(all, &devices);
    for (size_t i = 0; !parent.len && i < devices.count; i++)
        file_read_at(&parent, "%s/%s/parent", all, devices.v[i]);

    bool found = parent.len;
    buf_fini(&parent);
    strv_fini(&devices);
    free(all);
    return found;
}
