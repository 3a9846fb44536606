#include "link/gate.h"

#include <errno.h>

#include "link/net.h"

enum {
    SPARE_PLACES = 128,
    HANDSHAKE_MS = 15000,
    ACCEPTS_PER_TURN = 16, /* so that handshakes advance while a flood lasts */
    BREATHER_MS = 100,
};

struct caller {
    struct caller *next;
    struct gate *gate;
    struct link *link;
    struct timer deadline;
};

struct gate {
    struct loop *loop;
    struct watch listener;
    struct timer breather;
    struct caller *callers; /* newest first */
    size_t count, places;
    const struct gate_ops *ops;
    void *ctx;
};

static struct link *leave(struct caller *caller)
{
    struct caller **at = &caller->gate->callers;
    struct link *link = caller->link;

    while (*at != caller)
        at = &(*at)->next;
    *at = caller->next;
    caller->gate->count--;
    timer_stop(&caller->deadline);
    link_detach(link);
    free(caller);
    return link;
}

static void dismiss(void *ctx)
{
    link_free(leave(ctx));
}

static void first_frame(void *ctx, struct span frame)
{
    struct caller *caller = ctx;
    struct gate *gate = caller->gate;

    gate->ops->admit(gate->ctx, leave(caller), frame);
}

static void closed(void *ctx, const struct error *why, bool refused)
{
    struct caller *caller = ctx;
    struct gate *gate = caller->gate;

    if (refused && gate->ops->turned_away) {
        struct address from = net_remote_end(link_fd(caller->link), NULL);

        gate->ops->turned_away(gate->ctx, &from, why);
    }
    dismiss(caller);
}

static void make_room(struct gate *gate)
{
    struct caller *oldest = NULL, *oldest_stranger = NULL;

    for (struct caller *c = gate->callers; c; c = c->next) {
        oldest = c;
        if (!link_codec(c->link)->plausible)
            oldest_stranger = c;
    }
    if (oldest)
        dismiss(oldest_stranger ? oldest_stranger : oldest);
}

void gate_add_take(struct gate *gate, int input, int output, struct span early)
{
    static const struct link_ops ops = {first_frame, closed};
    struct caller *caller = NEW(struct caller);

    if (gate->count == gate->places)
        make_room(gate);
    caller->next = gate->callers;
    caller->gate = gate;
    caller->link = link_new_take(input, output, gate->ops->codec(gate->ctx));
    gate->callers = caller;
    gate->count++;
    timer_start(&caller->deadline, gate->loop, HANDSHAKE_MS, dismiss, caller);
    link_attach(caller->link, gate->loop, &ops, caller);
    link_poke(caller->link, early);
}

static void resume(void *ctx)
{
    struct gate *gate = ctx;

    watch_set(&gate->listener, POLLIN);
}

static void accept_callers(void *ctx)
{
    struct gate *gate = ctx;

    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int fd = net_accept(gate->listener.fd);

        if (fd >= 0) {
            net_defer_acks(fd);
            gate_add_take(gate, fd, fd, NO_BYTES);
            continue;
        }
        if (errno == EMFILE || errno == ENFILE) {
            if (gate->ops->starved)
                gate->ops->starved(gate->ctx, errno);
            make_room(gate);
            watch_set(&gate->listener, 0);
            timer_start(&gate->breather, gate->loop, BREATHER_MS, resume, gate);
        }
        return;
    }
}

struct gate *gate_new_take(struct loop *loop, int listener, size_t expected,
                           const struct gate_ops *ops, void *ctx)
{
    struct gate *gate = NEW(struct gate);

    *gate = (struct gate){.loop = loop, .places = expected + SPARE_PLACES, .ops = ops, .ctx = ctx};
    watch_take(&gate->listener, loop, listener, POLLIN, accept_callers, gate);
    return gate;
}

void gate_free(struct gate *gate)
{
    if (!gate)
        return;
    for (struct caller *c = gate->callers, *next; c; c = next) {
        next = c->next;
        dismiss(c);
    }
    timer_stop(&gate->breather);
    watch_close(&gate->listener);
    free(gate);
}

void gate_poke(struct gate *gate)
{
    for (struct caller *c = gate->callers; c; c = c->next)
        if (link_codec(c->link)->plausible && !link_codec(c->link)->ready)
            link_poke(c->link, NO_BYTES);
}
