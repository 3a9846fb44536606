#include "tree/node.h"

#include "tree/inside.h"

struct neighbour *node_child_for(const struct node *node, uint32_t host)
{
    return host >= node->first && host < node->end ? node->routes[host - node->first] : NULL;
}

static void set_range(struct node *node, uint32_t first, uint32_t count)
{
    node->first = first;
    node->end = first + count;
    node->routes = xcalloc(count, sizeof(struct neighbour *));
}

void node_reroute(struct node *node, uint32_t first, uint32_t end, const struct neighbour *from,
                  struct neighbour *to)
{
    for (uint32_t host = MAX(first, node->first); host < MIN(end, node->end); host++)
        if (node->routes[host - node->first] == from)
            node->routes[host - node->first] = to;
}

struct node *node_new(const struct node_ops *ops, void *ctx)
{
    struct node *node = NEW(struct node);

    *node = (struct node){.ops = ops, .ctx = ctx, .self = NO_HOST};
    return node;
}

static void neighbour_free(struct neighbour *n)
{
    lanes_fini(&n->lanes);
    free(n);
}

void node_free(struct node *node)
{
    if (!node)
        return;
    for (size_t i = 0; i < node->nchildren; i++)
        neighbour_free(node->children[i]);
    if (node->parent)
        neighbour_free(node->parent);
    for (size_t i = 0; i < node->nworlds; i++)
        world_free(node->worlds[i]);
    fences_fini(&node->fences);
    parcel_drop(node->setup);
    free(node->worlds);
    free(node->children);
    free(node->routes);
    free(node);
}

void node_make_root(struct node *node, uint32_t hosts, struct span setup)
{
    node->root = true;
    node->setup = parcel_new(MSG_SETUP, NO_BYTES, setup);
    set_range(node, 0, hosts);
}

struct neighbour *node_set_parent(struct node *node, void *handle)
{
    node->parent = NEW(struct neighbour);
    node->parent->handle = handle;
    return node->parent;
}

/* How many levels a tree needs for HOSTS, if each parent has WIDTH children. */
static uint32_t depth_for(uint32_t hosts, uint32_t width)
{
    uint32_t depth = 0;

    for (; hosts; depth++)
        hosts = (hosts - 1) / width; /* below the largest child */
    return depth;
}

/* Each level costs a login, and each child some of its parent's time. So the tree is the narrowest
 * of those that are as shallow as FANOUT allows: 256 hosts are 16 shares of 16, not 128 of 2. */
uint32_t node_share_size(uint32_t hosts, uint32_t fanout)
{
    uint32_t depth = depth_for(hosts, fanout), width = 1;

    if (depth <= 1)
        return 1;
    while (depth_for(hosts, width) > depth)
        width++;
    return (hosts + width - 1) / width;
}

struct neighbour *node_adopt(struct node *node, uint32_t first, uint32_t count, char *const *names,
                             void *handle)
{
    struct neighbour *n = NEW(struct neighbour);
    struct buf share = {0};

    *n = (struct neighbour){
        .handle = handle, .first = first, .end = first + count, .index = node->nchildren};
    *PUSH(node->children, node->nchildren) = n;
    node_reroute(node, n->first, n->end, NULL, n);

    buf_u32(&share, first);
    strv_encode(&(struct strv){(char **)names, count}, &share);
    flow_share(node, n, MSG_SETUP, node->setup);
    flow_send(node, n, MSG_SHARE, buf_span(&share), NO_BYTES);
    buf_fini(&share);
    return n;
}

void node_drop(struct node *node, struct neighbour *n)
{
    for (struct neighbour **at = &node->busy; n->busy && *at; at = &(*at)->next_busy) {
        if (*at == n) {
            *at = n->next_busy;
            break;
        }
    }
    if (n == node->parent) {
        node->parent = NULL;
    } else {
        node->bereft = true;
        node_reroute(node, n->first, n->end, n, NULL);
        node->children[n->index] = node->children[--node->nchildren];
        node->children[n->index]->index = n->index;
    }
    neighbour_free(n);
}

void node_add_world_take(struct node *node, struct world *world)
{
    struct buf slice = {0};

    *PUSH(node->worlds, node->nworlds) = world;
    for (size_t i = 0; i < node->nchildren; i++) {
        struct neighbour *child = node->children[i];

        buf_clear(&slice);
        world_encode(world, child->first, child->end, &slice);
        flow_send(node, child, MSG_WORLD, buf_span(&slice), NO_BYTES);
    }
    buf_fini(&slice);
}

bool node_take_world(struct node *node, struct reader *r)
{
    struct world *world = world_decode(r);

    if (!world || world->id != node->nworlds || !node->routes) {
        world_free(world);
        return false;
    }
    node_add_world_take(node, world);
    node->ops->world(node->ctx, world);
    return true;
}

bool node_take_share(struct node *node, struct span body)
{
    struct reader r = reader_of(body);
    uint32_t first = reader_u32(&r), count = reader_count(&r, 4);

    if (!node->setup || node->routes || count == 0 || (uint64_t)first + count > MAX_HOSTS)
        return false;
    node->self = first;
    set_range(node, first, count);
    return route_deliver(node, MSG_SHARE, body, NO_BYTES);
}
