#include "link/net.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

#include "base/env.h"
#include "base/file.h"
#include "base/spawn.h"

static bool is_link_local(const struct address *a)
{
    return a->size == 16 && a->bytes[0] == 0xfe && (a->bytes[1] & 0xc0) == 0x80;
}

void net_each_interface(void (*visit)(void *ctx, const char *name, const struct address *a),
                        void *ctx)
{
    struct ifaddrs *all;

    if (getifaddrs(&all) < 0)
        return;
    for (const struct ifaddrs *i = all; i; i = i->ifa_next) {
        struct address a, mask;
        uint16_t port;

        if (!(i->ifa_flags & IFF_UP) || (i->ifa_flags & IFF_LOOPBACK) ||
            !address_from_socket(i->ifa_addr, &a, &port) || is_link_local(&a))
            continue;
        address_from_socket(i->ifa_netmask, &mask, &port);
        a.prefix = 0;
        for (size_t byte = 0; byte < mask.size; byte++)
            a.prefix += (uint8_t)__builtin_popcount(mask.bytes[byte]);
        visit(ctx, i->ifa_name, &a);
    }
    freeifaddrs(all);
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

bool net_split_endpoint(struct span text, struct span *name, uint16_t *port)
{
    uint32_t number = 0;

    *name = NO_BYTES;
    if (span_skip(&text, "[")) {
        *name = span_cut(&text, ']');
        if (!span_skip(&text, ":"))
            return false;
    } else if (span_has(text, ':')) {
        *name = span_cut(&text, ':');
    }
    span_u32(text, UINT16_MAX, &number);
    *port = (uint16_t)number;
    return number > 0;
}

static void add_new_address(struct addresses *out, const struct address *a)
{
    if (!addresses_contain(out, a))
        addresses_add(out, a);
}

/* Returns getaddrinfo's result. */
static int ask_musl(const char *name, struct addresses *out)
{
    struct addrinfo *all;
    int error = getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &all);

    if (error)
        return error;
    for (const struct addrinfo *i = all; i; i = i->ai_next) {
        struct address a;
        uint16_t port;

        if (address_from_socket(i->ai_addr, &a, &port))
            add_new_address(out, &a);
    }
    freeaddrinfo(all);
    return 0;
}

/* musl never applies resolv.conf's search list to a name that has `ndots` dots or more, while glibc
 * does once the name as written has failed. */
static void try_search_list(const char *name, struct addresses *out)
{
    struct buf file = {0};
    struct span domains = NO_BYTES;

    for (struct span rest = file_read_at(&file, "/etc/resolv.conf"); rest.len;) {
        struct span line = span_cut(&rest, '\n');

        if (span_among(span_word(&line), "search domain"))
            domains = line;
    }
    for (struct span domain; !out->count && (domain = span_word(&domains)).len;) {
        char *whole = xformat("%s.%.*s", name, SPAN_ARG(domain));

        ask_musl(whole, out);
        free(whole);
    }
    buf_fini(&file);
}

/* A static program cannot load the host's NSS modules, for LDAP, NIS or mDNS, but getent can. */
static void ask_getent(const char *name, struct addresses *out)
{
    struct strv env = {0};
    struct buf printed = {0};

    strv_add_all(&env, environ);
    env_unset(&env, "MUSTER_SECRET");
    process_capture((char *[]){"getent", "ahosts", (char *)name, NULL}, env.v, &printed);
    for (struct span rest = buf_span(&printed); rest.len;) {
        struct span line = span_cut(&rest, '\n');
        struct address a;

        if (address_parse(span_word(&line), &a))
            add_new_address(out, &a);
    }
    buf_fini(&printed);
    strv_fini(&env);
}

bool net_resolve(const char *name, struct addresses *out, struct error *err)
{
    int error = ask_musl(name, out);

    /* After EAI_AGAIN no name server has answered, and each domain would wait for one again. */
    if (error && error != EAI_AGAIN && strchr(name, '.'))
        try_search_list(name, out);
    if (!out->count && name[0] != '-')
        ask_getent(name, out);
    return out->count || fail(err, "cannot resolve %s: %s", name, gai_strerror(error));
}

bool net_names_appear_late(void)
{
    return getenv("KUBERNETES_SERVICE_HOST");
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

static int tcp_socket(const struct address *a)
{
    int fd =
        socket(a->size == 4 ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd >= 0)
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1); /* accepted sockets inherit it */
    return fd;
}

static int close_keeping_errno(int fd)
{
    int error = errno;

    close(fd);
    errno = error;
    return -1;
}

static int bind_socket(const struct address *only, uint16_t port)
{
    struct address where = only ? *only : (struct address){.size = 16};
    struct sockaddr_storage name;
    int fd = tcp_socket(&where);

    if (fd < 0 && !only) { /* a kernel without IPv6 */
        where.size = 4;
        fd = tcp_socket(&where);
    }
    if (fd < 0)
        return -1;
    if (where.size == 16)
        set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    if (port)
        set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);

    socklen_t size = address_to_socket(&where, port, &name);
    return bind(fd, (struct sockaddr *)&name, size) == 0 ? fd : close_keeping_errno(fd);
}

int net_listen(const struct address *only, uint16_t first, uint16_t last, uint16_t *port)
{
    for (unsigned each = first; each <= last; each++) {
        int fd = bind_socket(only, (uint16_t)each);

        if (fd >= 0 && listen(fd, 65535) == 0) {
            net_local_end(fd, port);
            return fd;
        }
        if (fd >= 0)
            close_keeping_errno(fd);
        if (errno != EADDRINUSE)
            break;
    }
    return -1;
}

static bool side_ports_are_free(uint16_t port, unsigned count)
{
    for (enum side_port which = 0; which < count; which++) {
        int fd = bind_socket(NULL, net_side_port(port, which));

        if (fd < 0)
            return false;
        close(fd);
    }
    return true;
}

uint16_t net_free_port(unsigned side_ports)
{
    enum { TRIES = 64 };
    uint16_t port = 0;
    bool found = false;

    for (int fd, tries = 0; !found && tries < TRIES && (fd = bind_socket(NULL, 0)) >= 0; tries++) {
        net_local_end(fd, &port);
        found = side_ports_are_free(port, side_ports);
        close(fd);
    }
    return port;
}

int net_connect(const struct address *to, uint16_t port, bool speaks_first)
{
    struct sockaddr_storage name;
    socklen_t size = address_to_socket(to, port, &name);
    int fd = tcp_socket(to);

    if (fd >= 0 && speaks_first)
        net_defer_acks(fd);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&name, size) < 0 && errno != EINPROGRESS)
        return close_keeping_errno(fd);
    return fd;
}

int net_connect_error(int fd)
{
    int error = 0;

    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    return error;
}

static struct address end_of(int fd, int (*ask)(int, struct sockaddr *, socklen_t *),
                             uint16_t *port)
{
    struct sockaddr_storage name = {0};
    struct address a;
    uint16_t unwanted;

    ask(fd, (struct sockaddr *)&name, &(socklen_t){sizeof name});
    address_from_socket((struct sockaddr *)&name, &a, port ? port : &unwanted);
    return a;
}

static int ask_local(int fd, struct sockaddr *name, socklen_t *size)
{
    return getsockname(fd, name, size);
}

static int ask_remote(int fd, struct sockaddr *name, socklen_t *size)
{
    return getpeername(fd, name, size);
}

struct address net_local_end(int fd, uint16_t *port)
{
    return end_of(fd, ask_local, port);
}

struct address net_remote_end(int fd, uint16_t *port)
{
    return end_of(fd, ask_remote, port);
}

void net_defer_acks(int fd)
{
    set_option(fd, IPPROTO_TCP, TCP_QUICKACK, 0);
}

void net_keep_alive(int fd, uint32_t patience_ms)
{
    int interval = (int)MIN(MAX(patience_ms / 4000, 1), 3600);

    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, interval);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, interval);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, 127); /* net_is_silent decides, not the kernel */
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

bool net_is_silent(int fd, uint32_t patience_ms)
{
    struct tcp_info info;

    /* A single unanswered probe proves nothing, since it may have only just been sent. */
    return getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) == 0 &&
           MIN(info.tcpi_last_ack_recv, info.tcpi_last_data_recv) >= patience_ms &&
           (info.tcpi_retransmits > 0 || info.tcpi_probes > 1);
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
    if (!reply.body.idiag_inode || reply.body.idiag_state != TCP_ESTABLISHED)
        return OWNER_GONE;
    return reply.body.idiag_uid == geteuid() ? OWNER_US : OWNER_OTHER;
}
