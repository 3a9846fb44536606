#include "link/netlink.h"

#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>

#include "link/net.h"

static bool is_link_local(const struct address *a)
{
    return a->size == 16 && a->bytes[0] == 0xfe && (a->bytes[1] & 0xc0) == 0x80;
}

/* On a point-to-point link IFA_ADDRESS is the far end, and IFA_LOCAL follows it. */
static void take_address(int asker, const struct nlmsghdr *message, interface_visitor *visit,
                         void *ctx)
{
    const struct ifaddrmsg *about = NLMSG_DATA(message);
    struct address a = {.prefix = about->ifa_prefixlen};
    struct ifreq device = {.ifr_ifindex = (int)about->ifa_index};
    size_t left = IFA_PAYLOAD(message), size = about->ifa_family == AF_INET ? 4 : 16;
    const char *alias = NULL;

    if (about->ifa_family != AF_INET && about->ifa_family != AF_INET6)
        return;
    for (const struct rtattr *at = IFA_RTA(about); RTA_OK(at, left); at = RTA_NEXT(at, left)) {
        if (at->rta_type == IFA_LOCAL || (at->rta_type == IFA_ADDRESS && !a.size))
            memcpy(a.bytes, RTA_DATA(at), a.size = (uint8_t)size);
        if (at->rta_type == IFA_LABEL)
            alias = RTA_DATA(at);
    }
    if (a.size && !is_link_local(&a) && ioctl(asker, SIOCGIFNAME, &device) == 0 &&
        ioctl(asker, SIOCGIFFLAGS, &device) == 0 &&
        (device.ifr_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP)
        visit(ctx, alias ? alias : device.ifr_name, &a);
}

/* getifaddrs would first fetch every device with its statistics, and a host of containers has
 * hundreds. */
void net_each_interface(interface_visitor *visit, void *ctx)
{
    struct {
        struct nlmsghdr header;
        struct ifaddrmsg body;
    } request = {{sizeof request, RTM_GETADDR, NLM_F_REQUEST | NLM_F_DUMP}};
    struct nlmsghdr reply[8192 / sizeof request.header];
    int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_ROUTE);
    int asker = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool more = send(kernel, &request, sizeof request, 0) > 0;

    for (ssize_t count; more && (count = recv(kernel, reply, sizeof reply, MSG_DONTWAIT)) > 0;) {
        size_t left = (size_t)count;

        for (const struct nlmsghdr *m = reply; more && NLMSG_OK(m, left); m = NLMSG_NEXT(m, left))
            if ((more = m->nlmsg_type == RTM_NEWADDR))
                take_address(asker, m, visit, ctx);
    }
    close(asker);
    close(kernel);
}

static void collect(void *ctx, const char *name, const struct address *a)
{
    addresses_add(ctx, a);
}

bool net_is_own(const struct address *a)
{
    struct addresses own = {0};

    net_each_interface(collect, &own);

    bool found = address_is_loopback(a) || addresses_contain(&own, a);
    addresses_fini(&own);
    return found;
}

enum socket_owner net_peer_owner(int fd)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        {.nlmsg_len = sizeof request,
         .nlmsg_type = SOCK_DIAG_BY_FAMILY,
         .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = AF_INET, .sdiag_protocol = IPPROTO_TCP, .idiag_states = ~0U},
    };
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } reply = {0};
    struct inet_diag_sockid *id = &request.body.id;
    uint16_t our_port, their_port;
    struct address ours = net_local_end(fd, &our_port), theirs = net_remote_end(fd, &their_port);

    *id = (struct inet_diag_sockid){htons(their_port), htons(our_port),
                                    .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
    memcpy(id->idiag_src, theirs.bytes, 4);
    memcpy(id->idiag_dst, ours.bytes, 4);

    int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (kernel < 0)
        return OWNER_UNKNOWN;
    bool answered = send(kernel, &request, sizeof request, 0) > 0 &&
                    recv(kernel, &reply, sizeof reply, MSG_DONTWAIT) == sizeof reply &&
                    reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
    close(kernel);
    if (!answered)
        return OWNER_UNKNOWN;
    /* A socket that its owner has closed has no inode, and reads as root's. */
    return reply.body.idiag_uid == geteuid() && reply.body.idiag_inode &&
                   reply.body.idiag_state == TCP_ESTABLISHED
               ? OWNER_US
               : OWNER_OTHER;
}
