#include "overlay/overlay.h"

#include "base/log.h"
#include "boot/join/invite.h"
#include "link/net.h"
#include "placement/host_set.h"
#include "tree/lanes.h"

enum { FLUSH_AT = 32768 };

struct peer {
    struct list_link in_list;
    struct overlay *overlay;
    struct link *link;
    struct neighbour *neighbour; /* NULL once the peer has finished */
    uint32_t host;
    bool is_tcp;
};

static void write_frame(void *handle, struct span head, struct span body)
{
    struct peer *p = handle;

    link_send(p->link, head, body);
    if (link_backlog(p->link) >= FLUSH_AT)
        link_flush(p->link);
}

static void written(void *handle)
{
    link_flush(((struct peer *)handle)->link);
}

void overlay_init(struct overlay *o, struct loop *loop, const struct overlay_ops *ops, void *ctx)
{
    *o = (struct overlay){.loop = loop, .ops = ops, .ctx = ctx};
    o->node_ops = (struct node_ops){
        .write = write_frame, .written = written, .deliver = ops->deliver, .backlog = ops->backlog};
    o->node = node_new(&o->node_ops, ctx);
}

static void peer_free(struct peer *p)
{
    struct overlay *o = p->overlay;

    if (p == o->parent) {
        o->parent = NULL;
    } else {
        list_remove(p->neighbour ? &o->children : &o->finished, &p->in_list);
        if (o->logins)
            logins_release(o->logins, p->host);
    }
    if (p->neighbour)
        node_drop(o->node, p->neighbour);
    link_free(p->link);
    free(p);
}

/* Moves a child to the finished list, after the node has dropped its neighbour. */
static void retire(struct peer *p)
{
    p->neighbour = NULL;
    list_remove(&p->overlay->children, &p->in_list);
    list_append(&p->overlay->finished, &p->in_list);
}

static uint32_t share_of(const struct overlay *o, uint32_t host)
{
    return MAX(o->shares[host - o->first], 1);
}

static void lose(struct peer *p, enum loss loss, const char *how, const char *advice)
{
    struct overlay *o = p->overlay;
    bool parent = p == o->parent;
    struct error why;

    if (parent) {
        fail(&why, "%s", how);
    } else {
        const char *words = o->logins ? logins_last_words(o->logins, p->host) : "";

        fail(&why, "lost %s: %s%s%s", o->names[p->host - o->first], how,
             *words ? "; its last words: " : "", words);
        hint(&why, "%s", advice);
    }
    if (!parent && p->neighbour) {
        node_lose(o->node, p->neighbour, loss, &why);
        retire(p);
    }
    peer_free(p);
    if (parent)
        o->ops->lost_parent(o->ctx, &why);
}

static void closed(void *ctx, const struct error *why, bool refused)
{
    lose(ctx, LOSS_DEAD, why->cause,
         "its musterd was killed or the host went down; the kernel's log there shows whether "
         "memory ran out");
}

static void finish(struct peer *p)
{
    struct overlay *o = p->overlay;

    if (!o->ending) {
        lose(p, LOSS_DEAD, "its musterd has stopped", "");
        return;
    }
    if (!o->config->joined || !p->is_tcp) {
        peer_free(p);
        return;
    }
    node_drop(o->node, p->neighbour);
    retire(p);
}

static void frame(void *ctx, struct span bytes)
{
    struct peer *p = ctx;

    switch (p->neighbour ? node_feed(p->overlay->node, p->neighbour, bytes) : FEED_OK) {
    case FEED_OK:
        break;
    case FEED_DONE:
        finish(p);
        break;
    case FEED_BAD:
        lose(p, LOSS_CUT_OFF, "it sent a malformed message", "this is a bug in muster");
        break;
    }
}

static struct peer *peer_new(struct overlay *o, uint32_t host, struct link *link)
{
    static const struct link_ops ops = {frame, closed};
    struct peer *p = NEW(struct peer);

    *p = (struct peer){.overlay = o, .link = link, .host = host};
    p->is_tcp = link_is_socket(link) && net_remote_end(link_fd(link), NULL).size;
    link_attach(link, o->loop, &ops, p);
    return p;
}

void overlay_set_parent_take(struct overlay *o, struct link *link)
{
    o->parent = peer_new(o, NO_HOST, link);
    o->parent->neighbour = node_set_parent(o->node, o->parent);
    if (o->host_ms && o->parent->is_tcp)
        net_keep_alive(link_fd(link), o->host_ms);
}

const struct link *overlay_parent_link(const struct overlay *o)
{
    return o->parent ? o->parent->link : NULL;
}

/* A parent that is merely stopped must not count as lost. So on a socket, only the silence of the
 * parent's kernel counts; on pipes, the only sign of life is the parent's pings. */
static bool parent_is_silent(struct overlay *o)
{
    const struct peer *p = o->parent;

    if (link_is_socket(p->link))
        return p->is_tcp && net_is_silent(link_fd(p->link), o->host_ms);
    return !node_tick(o->node, p->neighbour);
}

static void tick(void *ctx)
{
    struct overlay *o = ctx;
    char *how = xformat("it has not answered for %g s", o->host_ms / 1000.0);

    timer_start(&o->tick, o->loop, MAX(o->host_ms / NODE_TICKS, 1), tick, o);
    for (struct list_link *at = o->children.first, *next; at; at = next) {
        struct peer *p = LIST_ITEM(at, struct peer, in_list);

        next = at->next;
        if (!node_tick(o->node, p->neighbour))
            lose(p, LOSS_CUT_OFF, how, "it is frozen or cut off; --host-timeout changes the limit");
    }
    if (o->parent && parent_is_silent(o))
        lose(o->parent, LOSS_CUT_OFF, how, "");
    free(how);
}

void overlay_set_patience(struct overlay *o, uint32_t host_ms)
{
    if (!host_ms || host_ms == o->host_ms)
        return;
    o->host_ms = host_ms;
    timer_start(&o->tick, o->loop, MAX(host_ms / NODE_TICKS, 1), tick, o);
    if (o->parent && o->parent->is_tcp)
        net_keep_alive(link_fd(o->parent->link), host_ms);
}

void overlay_start(struct overlay *o, const struct tree_config *config,
                   const struct interfaces *interfaces, uint32_t first, uint32_t count,
                   char *const *names)
{
    o->config = config;
    o->interfaces = interfaces;
    o->first = first;
    o->count = count;
    o->names = names;
    o->shares = xcalloc(count, sizeof *o->shares);
    overlay_set_patience(o, config->host_ms);
    if (config->reattach.port)
        node_make_reliable(o->node);
}

void overlay_grow(struct overlay *o, uint32_t count, char *const *names)
{
    o->shares = xrealloc(o->shares, count * sizeof *o->shares);
    while (o->count < count)
        o->shares[o->count++] = 1;
    o->names = names;
    node_grow(o->node, count);
}

void overlay_readopt_take(struct overlay *o, uint32_t host, uint32_t count, struct span hosts,
                          struct link *link)
{
    struct peer *p = peer_new(o, host, link);

    trace("%s: re-attached to the launcher", o->names[host]);
    p->neighbour = node_readopt(o->node, host, count, hosts, p);
    list_append(&o->children, &p->in_list);
}

static void arrived(void *ctx, uint32_t host, struct link *link)
{
    struct overlay *o = ctx;
    struct peer *p = peer_new(o, host, link);
    char *const *names = o->names + (host - o->first);

    if (p->is_tcp) {
        struct address from = net_remote_end(link_fd(link), NULL);

        trace("%s: linked by TCP, from %s", *names, address_format(&from).text);
    } else {
        trace("%s: linked %s", *names,
              link_is_socket(link) ? "by a socket pair" : "over the agent");
    }
    p->neighbour = node_adopt(o->node, host, share_of(o, host), names, p);
    o->shares[host - o->first] = 1; /* if this host ever connects again, it has no hosts below it */
    list_append(&o->children, &p->in_list);
    node_flush(o->node); /* sends the child's config and its welcome in one write */
}

static void failed(void *ctx, uint32_t host, uint32_t spent_ms, const struct error *why)
{
    struct overlay *o = ctx;

    o->ops->unreached(o->ctx, host, share_of(o, host), spent_ms, why);
}

const struct arrival_ops overlay_arrivals = {arrived, failed};

void overlay_log_in(struct overlay *o, uint32_t first, uint32_t count, uint32_t patience_ms)
{
    if (o->ending)
        return;
    if (!o->logins)
        o->logins = logins_new(o->loop, o->config, o->interfaces, &overlay_arrivals, o);
    o->shares[first - o->first] = count;
    logins_add(o->logins, first, o->names[first - o->first], patience_ms);
}

void overlay_invite(struct overlay *o, uint32_t first, uint32_t count)
{
    struct buf hosts = {0}, payload = {0};

    if (!o->invitations)
        o->invitations = invitations_new(o->loop, o->config, o->interfaces, &overlay_arrivals, o);
    o->shares[first - o->first] = count;

    const struct attach_contact *contact = invitations_add(o->invitations, first);
    if (!contact)
        return;
    host_set_add(&hosts, first, 1);
    attach_contact_encode(contact, &payload);
    message_send(node_sender(o->node), &(struct message){MSG_INVITE, .hosts = buf_span(&hosts),
                                                         .payload = buf_span(&payload)});
    buf_fini(&hosts);
    buf_fini(&payload);
}

void overlay_adopt_take(struct overlay *o, uint32_t first, uint32_t count, struct link *link)
{
    o->shares[first - o->first] = count;
    arrived(o, first, link);
}

void overlay_end(struct overlay *o)
{
    o->ending = true;
    if (o->logins)
        logins_cancel(o->logins);
    if (o->invitations)
        invitations_cancel(o->invitations);
}

static void free_each(const struct list *peers)
{
    for (struct list_link *at = peers->first, *next; at; at = next) {
        next = at->next;
        peer_free(LIST_ITEM(at, struct peer, in_list));
    }
}

void overlay_drop_children(struct overlay *o)
{
    free_each(&o->children);
}

void overlay_lose_children(struct overlay *o, const char *how)
{
    LIST_FOR_EACH (p, &o->children, struct peer, in_list)
        lose(p, LOSS_CUT_OFF, how, "");
}

bool overlay_is_alone(const struct overlay *o)
{
    return o->children.count == 0 && (!o->logins || logins_are_over(o->logins));
}

static void send_at_once(struct peer *p, const struct message *m)
{
    struct lanes lanes = {0};

    lanes_send(&lanes, m);
    lanes_flush(&lanes, write_frame, p);
    lanes_fini(&lanes);
    link_flush(p->link);
}

void overlay_say_goodbye(struct overlay *o, const struct message *bye)
{
    for (struct list_link *at = o->finished.first; at; at = at->next)
        send_at_once(LIST_ITEM(at, struct peer, in_list), bye);
}

void overlay_send_done(struct overlay *o)
{
    if (o->parent)
        send_at_once(o->parent, &(struct message){MSG_DONE});
}

void overlay_fini(struct overlay *o)
{
    free_each(&o->children);
    free_each(&o->finished);
    if (o->parent)
        peer_free(o->parent);
    timer_stop(&o->tick);
    logins_free(o->logins);
    invitations_free(o->invitations);
    node_free(o->node);
    free(o->shares);
}
