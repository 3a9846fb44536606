#include "boot/join/invite.h"

enum { INVITATION_MS = 2000 }; /* a firewall that drops the calls delays the launch by this much */

struct invitations {
    struct loop *loop;
    /* NULL if no port was free, or once the invitations are cancelled. */
    struct attach_server *server;
    struct attach_contact contact;
    uint32_t *expected;
    size_t count;
    struct timer deadline;
    const struct arrival_ops *ops;
    void *ctx;
};

static size_t find(const struct invitations *all, uint32_t host)
{
    size_t i = 0;

    while (i < all->count && all->expected[i] != host)
        i++;
    return i;
}

static enum admission judge(void *ctx, uint32_t host)
{
    const struct invitations *all = ctx;

    return find(all, host) < all->count ? ADMISSION_WELCOME : ADMISSION_REFUSED;
}

static void arrived(void *ctx, uint32_t host, uint32_t count, struct link *link)
{
    struct invitations *all = ctx;

    all->expected[find(all, host)] = all->expected[all->count - 1];
    all->count--;
    all->ops->arrived(all->ctx, host, link);
}

static void out_of_time(void *ctx)
{
    struct invitations *all = ctx;
    struct error why;

    fail(&why, "it has not called port %u", all->contact.port);
    while (all->count)
        all->ops->failed(all->ctx, all->expected[--all->count], 0, &why);
    invitations_cancel(all);
}

struct invitations *invitations_new(struct loop *loop, const struct tree_config *config,
                                    const struct interfaces *interfaces,
                                    const struct arrival_ops *ops, void *ctx)
{
    static const struct attach_server_ops server_ops = {judge, arrived};
    struct invitations *all = NEW(struct invitations);

    *all = (struct invitations){.loop = loop, .ops = ops, .ctx = ctx};
    all->server = attach_server_new(loop, config, interfaces, config->fanout, &all->contact,
                                    &server_ops, all);
    return all;
}

void invitations_free(struct invitations *all)
{
    if (!all)
        return;
    invitations_cancel(all);
    attach_contact_fini(&all->contact);
    free(all->expected);
    free(all);
}

const struct attach_contact *invitations_add(struct invitations *all, uint32_t host)
{
    struct error why;

    if (!all->server) {
        fail(&why, "no port is free");
        all->ops->failed(all->ctx, host, 0, &why);
        return NULL;
    }
    *PUSH(all->expected, all->count) = host;
    timer_start(&all->deadline, all->loop, INVITATION_MS, out_of_time, all);
    return &all->contact;
}

void invitations_cancel(struct invitations *all)
{
    all->count = 0;
    timer_stop(&all->deadline);
    attach_server_free(all->server);
    all->server = NULL;
}
