#include "link/dial.h"

#include <errno.h>
#include <unistd.h>

#include "base/log.h"
#include "link/net.h"

/* Once one address has answered, how much longer the others get to show that they connect. */
enum { OTHER_ROUTES_MS = 200 };

struct route {
    struct dial *dial;
    struct address address; /* none for pipes */
    struct watch connecting;
    struct link *link;
    bool reached;
};

struct dial {
    struct loop *loop;
    struct route *routes; /* with a spare one at the end, for pipes */
    size_t count;
    uint16_t port;
    struct buf greeting, answer;
    struct link *winner;
    struct error why;
    bool refused;
    struct timer timer;
    const struct dial_ops *ops;
    void *ctx;
};

static void finish(void *ctx)
{
    struct dial *dial = ctx;
    struct link *winner = dial->winner;
    struct buf answer = dial->answer;
    struct error why = dial->why;

    dial->winner = NULL;
    dial->answer = (struct buf){0};
    if (winner)
        dial->ops->answered(dial->ctx, winner, buf_span(&answer));
    else
        dial->ops->failed(dial->ctx, &why, dial->refused);
    buf_fini(&answer);
}

static void check_settled(struct dial *dial)
{
    for (const struct route *w = dial->routes; w <= dial->routes + dial->count; w++)
        if (w->connecting.loop || (w->link && !dial->winner))
            return;
    timer_start(&dial->timer, dial->loop, 0, finish, dial);
}

static void route_failed(struct route *w, const struct error *why, bool refused)
{
    struct dial *dial = w->dial;

    trace("%s: %s", w->address.size ? address_format(&w->address).text : "the agent", why->cause);
    if (!dial->refused) {
        dial->why = *why;
        dial->refused = refused;
    }
    watch_close(&w->connecting);
    link_free(w->link);
    w->link = NULL;
}

static void connect_failed(struct route *w, int errnum)
{
    struct error why;

    fail(&why, "cannot connect to %s port %u: %s", address_format(&w->address).text, w->dial->port,
         explain(errnum));
    route_failed(w, &why, false);
}

static void closed(void *ctx, const struct error *why, bool refused)
{
    struct route *w = ctx;

    route_failed(w, why, refused);
    check_settled(w->dial);
}

static void first_frame(void *ctx, struct span frame)
{
    struct route *won = ctx;
    struct dial *dial = won->dial;

    buf_add(&dial->answer, frame);
    link_detach(won->link);
    dial->winner = won->link;
    won->link = NULL;
    for (struct route *w = dial->routes; w <= dial->routes + dial->count; w++) {
        link_free(w->link);
        w->link = NULL;
    }
    timer_start(&dial->timer, dial->loop, OTHER_ROUTES_MS, finish, dial);
    check_settled(dial);
}

static void greet(struct route *w, int input, int output)
{
    static const struct link_ops ops = {first_frame, closed};
    struct dial *dial = w->dial;

    w->link = link_new_take(input, output, dial->ops->codec(dial->ctx));
    link_send(w->link, NO_BYTES, buf_span(&dial->greeting));
    link_attach(w->link, dial->loop, &ops, w);
}

static void connected(void *ctx)
{
    struct route *w = ctx;
    int error = net_connect_error(w->connecting.fd);

    w->reached = error == 0;
    if (error) {
        connect_failed(w, error);
    } else if (w->dial->winner) {
        watch_close(&w->connecting);
    } else {
        int fd = watch_release(&w->connecting);

        net_defer_acks(fd);
        greet(w, fd, fd);
    }
    check_settled(w->dial);
}

struct dial *dial_new(struct loop *loop, const struct addresses *to, uint16_t port,
                      struct span greeting, const struct dial_ops *ops, void *ctx)
{
    struct dial *dial = NEW(struct dial);

    *dial = (struct dial){.loop = loop, .count = to->count, .port = port, .ops = ops, .ctx = ctx};
    dial->routes = xcalloc(to->count + 1, sizeof *dial->routes);
    buf_add(&dial->greeting, greeting);
    fail(&dial->why, "there is no address to call");
    for (size_t i = 0; i < to->count; i++) {
        struct route *w = &dial->routes[i];
        int fd = net_connect(&to->v[i], port);

        *w = (struct route){.dial = dial, .address = to->v[i]};
        if (fd < 0)
            connect_failed(w, errno);
        else
            watch_take(&w->connecting, loop, fd, POLLOUT, connected, w);
    }
    check_settled(dial);
    return dial;
}

void dial_add_take(struct dial *dial, int input, int output)
{
    struct route *w = &dial->routes[dial->count];

    w->dial = dial;
    if (dial->winner) {
        close(input);
        close(output);
        return;
    }
    timer_stop(&dial->timer);
    greet(w, input, output);
}

void dial_results(const struct dial *dial, struct addresses *reached, struct addresses *unreached)
{
    for (const struct route *w = dial->routes; w < dial->routes + dial->count; w++)
        addresses_add(w->reached ? reached : unreached, &w->address);
}

void dial_free(struct dial *dial)
{
    if (!dial)
        return;
    for (struct route *w = dial->routes; w <= dial->routes + dial->count; w++) {
        watch_close(&w->connecting);
        link_free(w->link);
    }
    timer_stop(&dial->timer);
    link_free(dial->winner);
    buf_fini(&dial->greeting);
    buf_fini(&dial->answer);
    free(dial->routes);
    free(dial);
}
