#include "boot/dial_host.h"

#include "base/worker.h"
#include "link/net.h"

enum { LOOKUP_PAUSE_MS = 500 };

struct call {
    struct loop *loop;
    char *name;
    uint16_t port;
    uint32_t patience_ms;
    struct buf greeting;
    struct dial *dial;
    struct timer deadline, next_lookup;
    const struct call_ops *ops;
    void *ctx;

    bool resolving, abandoned;
    struct addresses addresses; /* owned by the worker thread while RESOLVING is set */
    struct error lookup_error;
};

static void resolve(void *ctx)
{
    struct call *call = ctx;

    net_resolve(call->name, &call->addresses, &call->lookup_error);
}

static void resolved(void *ctx);

static void look_up(void *ctx)
{
    struct call *call = ctx;

    call->resolving = true;
    worker_run(call->loop, resolve, resolved, call);
}

static void resolved(void *ctx)
{
    struct call *call = ctx;
    struct error why = call->lookup_error;

    call->resolving = false;
    if (call->abandoned)
        call_free(call);
    else if (call->addresses.count == 0 && call->ops->awaits_name && net_names_appear_late())
        timer_start(&call->next_lookup, call->loop, LOOKUP_PAUSE_MS, look_up, call);
    else if (call->addresses.count == 0)
        call->ops->dial.failed(call->ctx, &why, false);
    else if (!call->ops->resolved || call->ops->resolved(call->ctx, &call->addresses))
        call->dial = dial_new(call->loop, &call->addresses, call->port, buf_span(&call->greeting),
                              &call->ops->dial, call->ctx);
}

static void out_of_time(void *ctx)
{
    struct call *call = ctx;
    struct error why;

    if (call->resolving || call->addresses.count == 0)
        fail(&why, "%s did not resolve within %g s", call->name, call->patience_ms / 1000.0);
    else
        fail(&why, "%s port %u did not answer within %g s",
             address_format(&call->addresses.v[0]).text, call->port, call->patience_ms / 1000.0);
    hint(&why, "--launch-timeout changes the limit");
    call->ops->dial.failed(call->ctx, &why, false);
}

struct call *call_new(struct loop *loop, const char *name, uint16_t port, struct span greeting,
                      uint32_t patience_ms, const struct call_ops *ops, void *ctx)
{
    struct call *call = NEW(struct call);

    *call = (struct call){.loop = loop,
                          .name = xstrdup(name),
                          .port = port,
                          .patience_ms = patience_ms,
                          .ops = ops,
                          .ctx = ctx};
    buf_add(&call->greeting, greeting);
    if (patience_ms)
        timer_start(&call->deadline, loop, patience_ms, out_of_time, call);
    look_up(call);
    return call;
}

void call_free(struct call *call)
{
    if (!call)
        return;
    timer_stop(&call->deadline);
    timer_stop(&call->next_lookup);
    call->abandoned = true;
    if (call->resolving)
        return;
    dial_free(call->dial);
    addresses_fini(&call->addresses);
    buf_fini(&call->greeting);
    free(call->name);
    free(call);
}
