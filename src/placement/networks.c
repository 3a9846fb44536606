#include "placement/networks.h"

#include <string.h>

#include "base/env.h"
#include "base/table.h"
#include "placement/environment.h"

/* A longer list means that hosts each have a network to themselves, and is of no use. */
enum { MAX_NETWORKS = 64 };

static void add_network(struct addresses *networks, const struct address *a)
{
    if (networks->count < MAX_NETWORKS && !addresses_cover(networks, a))
        addresses_add(networks, a);
}

/* Whether A and B are one host under two names. Such a pair shares all its addresses, which does
 * not show that any network is bad. */
static bool is_alias(const struct host_info *a, const struct host_info *b)
{
    bool same = a->interfaces.count == b->interfaces.count;

    for (size_t i = 0; same && i < a->interfaces.count; i++)
        same = address_equal(&a->interfaces.v[i].address, &b->interfaces.v[i].address);
    return same;
}

void networks_judge(const struct host_info *hosts, size_t count, struct addresses *good,
                    struct addresses *bad)
{
    struct table owners = {0};

    for (const struct host_info *h = hosts; count > 1 && h < hosts + count; h++) {
        for (size_t i = 0; i < h->interfaces.count; i++) {
            const struct address *a = &h->interfaces.v[i].address;
            const struct host_info *other = table_put(&owners, BYTES_OF(*a), (void *)h);

            if (other && !is_alias(h, other))
                add_network(bad, a);
        }
        for (size_t i = 0; h->reached.count && i < h->unreached.count; i++)
            add_network(bad, &h->unreached.v[i]);
    }
    table_fini(&owners, NULL);

    for (const struct host_info *h = hosts; bad->count && h < hosts + count; h++)
        for (size_t i = 0; i < h->reached.count; i++)
            if (!addresses_cover(bad, &h->reached.v[i]))
                add_network(good, &h->reached.v[i]);
}

/* Scores an interface: higher is better, and 0 is unusable. IPv4 wins a tie, because every library
 * supports it. */
static int merit(const struct host_info *host, const struct interface *i,
                 const struct addresses *good, const struct addresses *bad, const char *pinned)
{
    int tie = i->address.size == 4;

    if (pinned)
        return interface_matches(i, pinned) ? 2 + tie : 0;
    if (addresses_cover(bad, &i->address))
        return 0;
    return (addresses_cover(good, &i->address) || address_equal(&i->address, &host->link) ? 4 : 2) +
           tie;
}

void networks_choose(const struct host_info *host, const struct addresses *good,
                     const struct addresses *bad, const char *pinned, struct interfaces *out)
{
    static const struct interface loopback = {"lo", {4, 8, {127, 0, 0, 1}}};
    const struct interfaces *all = &host->interfaces;
    int best = 0;

    if (pinned ? strcmp(pinned, "none") == 0 : bad->count == 0)
        return;
    if (pinned && interface_matches(&loopback, pinned))
        *PUSH(out->v, out->count) = loopback;
    for (size_t i = 0; i < all->count; i++)
        best = MAX(best, merit(host, &all->v[i], good, bad, pinned));
    for (size_t i = 0; best && i < all->count; i++)
        if (merit(host, &all->v[i], good, bad, pinned) == best)
            *PUSH(out->v, out->count) = all->v[i];
}

struct address networks_address(const struct host_info *hosts, size_t count, size_t which,
                                const struct interfaces *chosen)
{
    const struct host_info *host = &hosts[which];

    if (chosen->count)
        return chosen->v[0].address;
    if (count > 1 && host->link.size && !address_is_loopback(&host->link))
        return host->link;
    return count > 1 && host->interfaces.count ? host->interfaces.v[0].address : address_loopback;
}

void networks_environment(const struct interfaces *chosen, const struct strv *fabrics,
                          const struct strv *configured, struct strv *env)
{
    struct buf names = {0}, networks = {0}, devices = {0}, exact = {0};

    if (chosen->count == 0)
        return;
    for (size_t i = 0; i < chosen->count; i++) {
        const struct interface *each = &chosen->v[i];

        if (i == 0 || strcmp(each->name, each[-1].name) != 0)
            buf_printf(&names, "%s%s", i ? "," : "", each->name);
        buf_printf(&networks, "%s%s", i ? "," : "", address_format_network(&each->address).text);
    }
    /* UCX_NET_DEVICES turns off every device that it omits, so list the RDMA ports too. */
    buf_puts(&devices, buf_string(&names));
    for (size_t i = 0; i < fabrics->count; i++)
        buf_printf(&devices, ",%s", fabrics->v[i]);
    buf_printf(&exact, "=%s", buf_string(&names));

    const char *first = chosen->v[0].name;
    const struct {
        const char *name, *value, *rivals;
    } advice[] = {
        {"OMPI_MCA_btl_tcp_if_include",
         buf_string(chosen->v[0].address.size == 4 ? &networks : &names), "OMPI_MCA_btl_tcp_if_*"},
        {"UCX_NET_DEVICES", buf_string(&devices), ""},
        {"FI_TCP_IFACE", first, ""},
        {"FI_SOCKETS_IFACE", first, ""},
        {"MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE", first,
         "MPICH_NETWORK_IFACE MPICH_INTERFACE_HOSTNAME MPIR_CVAR_CH3_INTERFACE_HOSTNAME"},
        {"NCCL_SOCKET_IFNAME", buf_string(&exact), ""},
        {"GLOO_SOCKET_IFNAME", first, ""},
    };
    for (size_t i = 0; i < LENGTH(advice); i++)
        if (!environment_has_any(env, advice[i].rivals) &&
            !environment_has_any(configured, advice[i].rivals) &&
            !environment_has_any(configured, advice[i].name))
            env_default(env, advice[i].name, advice[i].value);

    buf_fini(&names);
    buf_fini(&networks);
    buf_fini(&devices);
    buf_fini(&exact);
}
