#include "link/dial.h"

#include <errno.h>
#include <unistd.h>

#include "base/log.h"
#include "link/net.h"

/* After one address has answered, the others get this long to connect. dial_results then shows
 * which networks reach the peer. */
enum { OTHER_ROUTES_MS = 200 };

struct route {
    struct dial *dial;
    struct address address; /* unset in the route over pipes */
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

    /* A route that connected from now on would end the dial a second time. */
    for (size_t i = 0; i < dial->count; i++)
        watch_close(&dial->routes[i].connecting);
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
    for (const struct route *route = dial->routes; route <= dial->routes + dial->count; route++)
        if (route->connecting.loop || (route->link && !dial->winner))
            return;
    timer_start(&dial->timer, dial->loop, 0, finish, dial);
}

static void route_failed(struct route *route, const struct error *why, bool refused)
{
    struct dial *dial = route->dial;

    trace("%s: %s", route->address.size ? address_format(&route->address).text : "the agent",
          why->cause);
    if (!dial->refused) {
        dial->why = *why;
        dial->refused = refused;
    }
    watch_close(&route->connecting);
    link_free(route->link);
    route->link = NULL;
}

static void connect_failed(struct route *route, int errnum)
{
    struct error why;

    fail(&why, "cannot connect to %s port %u: %s", address_format(&route->address).text,
         route->dial->port, explain(errnum));
    route_failed(route, &why, false);
}

static void closed(void *ctx, const struct error *why, bool refused)
{
    struct route *route = ctx;

    route_failed(route, why, refused);
    check_settled(route->dial);
}

static void first_frame(void *ctx, struct span frame)
{
    struct route *won = ctx;
    struct dial *dial = won->dial;

    buf_add(&dial->answer, frame);
    link_detach(won->link);
    dial->winner = won->link;
    won->link = NULL;
    for (struct route *route = dial->routes; route <= dial->routes + dial->count; route++) {
        link_free(route->link);
        route->link = NULL;
    }
    timer_start(&dial->timer, dial->loop, OTHER_ROUTES_MS, finish, dial);
    check_settled(dial);
}

static void greet(struct route *route, int input, int output)
{
    static const struct link_ops ops = {first_frame, closed};
    struct dial *dial = route->dial;

    route->link = link_new_take(input, output, dial->ops->codec(dial->ctx));
    link_send(route->link, NO_BYTES, buf_span(&dial->greeting));
    link_attach(route->link, dial->loop, &ops, route);
}

static void connected(void *ctx)
{
    struct route *route = ctx;
    int error = net_connect_error(route->connecting.fd);

    route->reached = error == 0;
    if (error) {
        connect_failed(route, error);
    } else if (route->dial->winner) {
        watch_close(&route->connecting);
    } else {
        int fd = watch_release(&route->connecting);

        net_defer_acks(fd);
        greet(route, fd, fd);
    }
    check_settled(route->dial);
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
        struct route *route = &dial->routes[i];
        int fd = net_connect(&to->v[i], port, true);

        *route = (struct route){.dial = dial, .address = to->v[i]};
        if (fd < 0)
            connect_failed(route, errno);
        else
            watch_take(&route->connecting, loop, fd, POLLOUT, connected, route);
    }
    check_settled(dial);
    return dial;
}

void dial_add_take(struct dial *dial, int input, int output)
{
    struct route *route = &dial->routes[dial->count];

    route->dial = dial;
    if (dial->winner) {
        close(input);
        close(output);
        return;
    }
    timer_stop(&dial->timer);
    greet(route, input, output);
}

void dial_results(const struct dial *dial, struct addresses *reached, struct addresses *unreached)
{
    for (const struct route *route = dial->routes; route < dial->routes + dial->count; route++)
        addresses_add(route->reached ? reached : unreached, &route->address);
}

void dial_free(struct dial *dial)
{
    if (!dial)
        return;
    for (struct route *route = dial->routes; route <= dial->routes + dial->count; route++) {
        watch_close(&route->connecting);
        link_free(route->link);
    }
    timer_stop(&dial->timer);
    link_free(dial->winner);
    buf_fini(&dial->greeting);
    buf_fini(&dial->answer);
    free(dial->routes);
    free(dial);
}
