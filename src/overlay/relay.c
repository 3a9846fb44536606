#include "overlay/relay.h"

#include "base/log.h"
#include "link/net.h"
#include "tree/lanes.h"

enum { FLUSH_AT = 32768 };

struct peer {
    struct list_link in_list;
    struct relay *relay;
    struct link *link;
    struct neighbour *neighbour; /* NULL once it has finished */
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

void relay_init(struct relay *r, struct loop *loop, const struct relay_ops *ops, void *ctx)
{
    *r = (struct relay){.loop = loop, .ops = ops, .ctx = ctx};
    r->node_ops = (struct node_ops){write_frame, written, ops->deliver, ops->world, ops->backlog};
    r->node = node_new(&r->node_ops, ctx);
}

static void peer_free(struct peer *p)
{
    struct relay *r = p->relay;

    if (p == r->parent) {
        r->parent = NULL;
    } else {
        list_remove(p->neighbour ? &r->children : &r->finished, &p->in_list);
        if (r->logins)
            logins_release(r->logins, p->host);
    }
    if (p->neighbour)
        node_drop(r->node, p->neighbour);
    link_free(p->link);
    free(p);
}

static uint32_t share_of(const struct relay *r, uint32_t host)
{
    return MAX(r->shares[host - r->first], 1);
}

static void lose(struct peer *p, enum loss loss, const char *how, const char *advice)
{
    struct relay *r = p->relay;
    bool parent = p == r->parent, expected = !p->neighbour;
    struct error why;

    if (parent) {
        fail(&why, "%s", how);
    } else {
        const char *words = r->logins ? logins_last_words(r->logins, p->host) : "";

        fail(&why, "lost %s: %s%s%s", r->names[p->host - r->first], how,
             *words ? "; its last words: " : "", words);
        hint(&why, "%s", advice);
        if (share_of(r, p->host) > 1)
            loss = LOSS_CUT_OFF;
    }
    peer_free(p);
    if (parent)
        r->ops->lost_parent(r->ctx, &why);
    else if (!expected)
        r->ops->lost_child(r->ctx, loss, &why);
}

static void closed(void *ctx, const struct error *why, bool refused)
{
    lose(ctx, LOSS_DEAD, why->cause,
         "its musterd was killed or the host went down; the kernel's log there shows whether "
         "memory ran out");
}

static void finish(struct peer *p)
{
    struct relay *r = p->relay;

    if (!r->keep_finished || !p->is_tcp) {
        peer_free(p);
        return;
    }
    node_drop(r->node, p->neighbour);
    p->neighbour = NULL;
    list_remove(&r->children, &p->in_list);
    list_append(&r->finished, &p->in_list);
}

static void frame(void *ctx, struct span bytes)
{
    struct peer *p = ctx;

    switch (p->neighbour ? node_feed(p->relay->node, p->neighbour, bytes) : FEED_OK) {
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

static struct peer *peer_new(struct relay *r, uint32_t host, struct link *link)
{
    static const struct link_ops ops = {frame, closed};
    struct peer *p = NEW(struct peer);

    *p = (struct peer){.relay = r, .link = link, .host = host};
    p->is_tcp = link_is_socket(link) && net_remote_end(link_fd(link), NULL).size;
    link_attach(link, r->loop, &ops, p);
    return p;
}

void relay_set_parent_take(struct relay *r, struct link *link)
{
    r->parent = peer_new(r, NO_HOST, link);
    r->parent->neighbour = node_set_parent(r->node, r->parent);
}

const struct link *relay_parent_link(const struct relay *r)
{
    return r->parent ? r->parent->link : NULL;
}

/* A stopped parent is not a lost one, so it is judged by its kernel wherever there is a socket. */
static bool parent_is_silent(struct relay *r)
{
    const struct peer *p = r->parent;

    if (link_is_socket(p->link))
        return p->is_tcp && net_is_silent(link_fd(p->link), r->config->host_ms);
    return !node_tick(r->node, p->neighbour);
}

static void tick(void *ctx)
{
    struct relay *r = ctx;
    char *how = xformat("it has not answered for %g s", r->config->host_ms / 1000.0);

    timer_start(&r->tick, r->loop, MAX(r->config->host_ms / NODE_TICKS, 1), tick, r);
    for (struct list_link *at = r->children.first, *next; at; at = next) {
        struct peer *p = LIST_ITEM(at, struct peer, in_list);

        next = at->next;
        if (!node_tick(r->node, p->neighbour))
            lose(p, LOSS_CUT_OFF, how, "it is frozen or cut off; --host-timeout changes the limit");
    }
    if (r->parent && parent_is_silent(r))
        lose(r->parent, LOSS_CUT_OFF, how, "");
    free(how);
}

void relay_start(struct relay *r, const struct tree_config *config,
                 const struct interfaces *interfaces, uint32_t first, uint32_t count,
                 char *const *names)
{
    r->config = config;
    r->interfaces = interfaces;
    r->first = first;
    r->names = names;
    r->shares = xcalloc(count, sizeof *r->shares);
    if (config->host_ms)
        timer_start(&r->tick, r->loop, MAX(config->host_ms / NODE_TICKS, 1), tick, r);
    if (config->host_ms && r->parent && r->parent->is_tcp)
        net_keep_alive(link_fd(r->parent->link), config->host_ms);
}

static void arrived(void *ctx, uint32_t host, struct link *link)
{
    struct relay *r = ctx;
    struct peer *p = peer_new(r, host, link);
    char *const *names = r->names + (host - r->first);

    if (p->is_tcp) {
        struct address from = net_remote_end(link_fd(link), NULL);

        trace("%s: linked by TCP, from %s", *names, address_format(&from).text);
    } else {
        trace("%s: linked %s", *names,
              link_is_socket(link) ? "by a socket pair" : "over the agent");
    }
    p->neighbour = node_adopt(r->node, host, share_of(r, host), names, p);
    list_append(&r->children, &p->in_list);
    node_flush(r->node); /* so that its config leaves in one write with its welcome */
}

static void failed(void *ctx, uint32_t host, uint32_t spent_ms, const struct error *why)
{
    struct relay *r = ctx;

    r->ops->unreached(r->ctx, host, share_of(r, host), spent_ms, why);
}

const struct arrival_ops relay_arrivals = {arrived, failed};

void relay_log_in(struct relay *r, uint32_t first, uint32_t count, uint32_t patience_ms)
{
    if (r->ending)
        return;
    if (!r->logins)
        r->logins = logins_new(r->loop, r->config, r->interfaces, &relay_arrivals, r);
    r->shares[first - r->first] = count;
    logins_add(r->logins, first, r->names[first - r->first], patience_ms);
}

void relay_end(struct relay *r)
{
    r->ending = true;
    if (r->logins)
        logins_cancel(r->logins);
}

static void free_each(const struct list *peers)
{
    for (struct list_link *at = peers->first, *next; at; at = next) {
        next = at->next;
        peer_free(LIST_ITEM(at, struct peer, in_list));
    }
}

void relay_drop_children(struct relay *r)
{
    free_each(&r->children);
}

bool relay_is_alone(const struct relay *r)
{
    return r->children.count == 0 && (!r->logins || logins_are_over(r->logins));
}

static void send_at_once(struct peer *p, enum message type, struct span body)
{
    struct lanes lanes = {0};

    lanes_send(&lanes, type, body, NO_BYTES);
    lanes_flush(&lanes, write_frame, p);
    lanes_fini(&lanes);
    link_flush(p->link);
}

void relay_say_goodbye(struct relay *r, struct span bye)
{
    for (struct list_link *at = r->finished.first; at; at = at->next)
        send_at_once(LIST_ITEM(at, struct peer, in_list), MSG_BYE, bye);
}

void relay_send_done(struct relay *r)
{
    if (r->parent)
        send_at_once(r->parent, MSG_DONE, NO_BYTES);
}

void relay_send(struct relay *r, enum message type, struct buf *body)
{
    node_send(r->node, type, buf_span(body), NO_BYTES);
    buf_fini(body);
}

void relay_fail(struct relay *r, enum loss loss, const struct error *why)
{
    struct buf body = {0};

    buf_u8(&body, loss);
    error_encode(why, &body);
    relay_send(r, MSG_FAIL, &body);
}

void relay_fini(struct relay *r)
{
    free_each(&r->children);
    free_each(&r->finished);
    if (r->parent)
        peer_free(r->parent);
    timer_stop(&r->tick);
    logins_free(r->logins);
    node_free(r->node);
    free(r->shares);
}
