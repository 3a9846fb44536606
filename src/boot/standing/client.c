#include "boot/standing/client.h"

#include "base/list.h"
#include "boot/dial_host.h"

enum { CALLS_AT_ONCE = 64 }; /* each call holds a thread while its host name resolves */

struct connection {
    struct list_link link;
    struct connections *all;
    uint32_t host, patience_ms;
    const char *name;
    struct call *call;
};

struct connections {
    struct loop *loop;
    const struct credentials *credentials;
    uint16_t port;
    struct list queued, calling;
    struct timer turn;
    const struct arrival_ops *ops;
    void *ctx;
};

static void take_turns(void *ctx);

static void connection_free(struct connection *c)
{
    list_remove(c->call ? &c->all->calling : &c->all->queued, &c->link);
    timer_start(&c->all->turn, c->all->loop, 0, take_turns, c->all);
    call_free(c->call);
    free(c);
}

static struct codec *codec(void *ctx)
{
    const struct connection *c = ctx;

    return credentials_call(c->all->credentials, c->name);
}

static void failed(void *ctx, const struct error *why, bool refused)
{
    struct connection *c = ctx;
    struct connections *all = c->all;
    struct error named = *why;
    uint32_t host = c->host;

    fail_at(&named, "cannot start on %s: ", c->name);
    if (!refused && !named.hint[0])
        hint(&named, "`musterd --listen %u` must be running there, with %s", all->port,
             all->credentials->identity ? "--cert" : "the same --key");
    connection_free(c);
    all->ops->failed(all->ctx, host, 0, &named);
}

static void answered(void *ctx, struct link *link, struct span frame)
{
    struct connection *c = ctx;
    struct connections *all = c->all;
    uint32_t host = c->host;
    struct error why;

    if (admission_decode(frame, &why) != ADMISSION_WELCOME) {
        link_free(link);
        failed(c, &why, true);
        return;
    }
    connection_free(c);
    all->ops->arrived(all->ctx, host, link);
}

static void take_turns(void *ctx)
{
    static const struct call_ops ops = {.dial = {codec, answered, failed}, .awaits_name = true};
    struct connections *all = ctx;
    struct buf greeting = {0};

    greeting_encode((struct greeting){0}, &greeting);
    while (all->queued.first && all->calling.count < CALLS_AT_ONCE) {
        struct connection *c = LIST_ITEM(all->queued.first, struct connection, link);

        list_remove(&all->queued, &c->link);
        list_append(&all->calling, &c->link);
        c->call =
            call_new(all->loop, c->name, all->port, buf_span(&greeting), c->patience_ms, &ops, c);
    }
    buf_fini(&greeting);
}

struct connections *connections_new(struct loop *loop, const struct credentials *credentials,
                                    uint16_t port, const struct arrival_ops *ops, void *ctx)
{
    struct connections *all = NEW(struct connections);

    *all = (struct connections){
        .loop = loop, .credentials = credentials, .port = port, .ops = ops, .ctx = ctx};
    return all;
}

void connections_add(struct connections *all, uint32_t host, const char *name, uint32_t patience_ms)
{
    struct connection *c = NEW(struct connection);

    *c = (struct connection){.all = all, .host = host, .patience_ms = patience_ms, .name = name};
    list_append(&all->queued, &c->link);
    timer_start(&all->turn, all->loop, 0, take_turns, all);
}

static void free_each(const struct list *list)
{
    for (struct list_link *at = list->first, *next; at; at = next) {
        next = at->next;
        connection_free(LIST_ITEM(at, struct connection, link));
    }
}

void connections_cancel(struct connections *all)
{
    free_each(&all->queued);
    free_each(&all->calling);
    timer_stop(&all->turn);
}

void connections_free(struct connections *all)
{
    if (all)
        connections_cancel(all);
    free(all);
}
