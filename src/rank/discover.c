#include "rank/discover.h"

#include <stdio.h>
#include <unistd.h>

#include "link/net.h"
#include "rank/gpus.h"
#include "rank/topology.h"

enum { INTERFACES_MAX = 64 };

static void add_interface(void *ctx, const char *name, const struct address *a)
{
    struct interfaces *all = ctx;

    if (all->count < INTERFACES_MAX) {
        struct interface *i = PUSH(all->v, all->count);

        snprintf(i->name, sizeof i->name, "%s", name);
        i->address = *a;
    }
}

void discover_interfaces(struct interfaces *interfaces)
{
    net_each_interface(add_interface, interfaces);
}

void discover_cpus(struct host_info *info, const char *root, bool threads, bool places)
{
    uint32_t quota = cpu_quota(root);
    struct topology topology;
    struct cpus allowed;

    topology_allowed(root, &allowed);
    (places ? topology_read : topology_read_cores)(&topology, root, &allowed);
    for (enum level level = 0; level < LEVEL_COUNT; level++)
        info->places[level] = topology.places[level];
    info->cpus = MIN(topology.places[threads ? LEVEL_HWTHREAD : LEVEL_CORE], quota);
    topology_fini(&topology);
}

void discover_gpus(struct host_info *info)
{
    struct strv env = strv_view(environ);
    struct gpus gpus;

    gpus_find(&gpus, "", &env);
    info->gpus = (uint32_t)gpus.count;
    gpus_fini(&gpus);
}
