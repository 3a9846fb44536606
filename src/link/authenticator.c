#include "link/authenticator.h"

#include "link/listener.h"
#include "link/net.h"

enum {
    SPARE_CALLERS = 128,
    HANDSHAKE_MS = 15000,
};

struct caller {
    struct caller *next;
    struct authenticator *auth;
    struct link *link;
    struct timer deadline;
};

struct authenticator {
    struct loop *loop;
    struct listener listener;
    struct caller *callers; /* newest first */
    size_t count, capacity;
    const struct authenticator_ops *ops;
    void *ctx;
};

static struct link *release(struct caller *caller)
{
    struct caller **at = &caller->auth->callers;
    struct link *link = caller->link;

    while (*at != caller)
        at = &(*at)->next;
    *at = caller->next;
    caller->auth->count--;
    timer_stop(&caller->deadline);
    link_detach(link);
    free(caller);
    return link;
}

static void drop(void *ctx)
{
    link_free(release(ctx));
}

static void first_frame(void *ctx, struct span frame)
{
    struct caller *caller = ctx;
    struct authenticator *auth = caller->auth;

    auth->ops->admit(auth->ctx, release(caller), frame);
}

static void closed(void *ctx, const struct error *why, bool was_refused)
{
    struct caller *caller = ctx;
    struct authenticator *auth = caller->auth;

    if (was_refused && auth->ops->refused) {
        struct address from = net_remote_end(link_fd(caller->link), NULL);

        auth->ops->refused(auth->ctx, &from, why);
    }
    drop(caller);
}

static void drop_oldest(struct authenticator *auth)
{
    struct caller *oldest = NULL, *oldest_unproven = NULL;

    for (struct caller *c = auth->callers; c; c = c->next) {
        oldest = c;
        if (!link_codec(c->link)->plausible)
            oldest_unproven = c;
    }
    if (oldest)
        drop(oldest_unproven ? oldest_unproven : oldest);
}

void authenticator_add_take(struct authenticator *auth, int input, int output, struct span early)
{
    static const struct link_ops ops = {first_frame, closed};
    struct caller *caller = NEW(struct caller);

    if (auth->count == auth->capacity)
        drop_oldest(auth);
    caller->next = auth->callers;
    caller->auth = auth;
    caller->link = link_new_take(input, output, auth->ops->codec(auth->ctx));
    auth->callers = caller;
    auth->count++;
    timer_start(&caller->deadline, auth->loop, HANDSHAKE_MS, drop, caller);
    link_attach(caller->link, auth->loop, &ops, caller);
    link_poke(caller->link, early);
}

static void accepted(void *ctx, int fd)
{
    net_defer_acks(fd);
    authenticator_add_take(ctx, fd, fd, NO_BYTES);
}

static void starved(void *ctx, int errnum)
{
    struct authenticator *auth = ctx;

    if (auth->ops->starved)
        auth->ops->starved(auth->ctx, errnum);
    drop_oldest(auth);
}

struct authenticator *authenticator_new_take(struct loop *loop, int listener, size_t expected,
                                             const struct authenticator_ops *ops, void *ctx)
{
    static const struct listener_ops listening = {accepted, starved};
    struct authenticator *auth = NEW(struct authenticator);

    *auth = (struct authenticator){
        .loop = loop, .capacity = expected + SPARE_CALLERS, .ops = ops, .ctx = ctx};
    listener_start_take(&auth->listener, loop, listener, &listening, auth);
    return auth;
}

void authenticator_free(struct authenticator *auth)
{
    if (!auth)
        return;
    for (struct caller *c = auth->callers, *next; c; c = next) {
        next = c->next;
        drop(c);
    }
    listener_stop(&auth->listener);
    free(auth);
}

void authenticator_retry_keys(struct authenticator *auth)
{
    for (struct caller *c = auth->callers; c; c = c->next)
        if (link_codec(c->link)->plausible && !link_codec(c->link)->ready)
            link_poke(c->link, NO_BYTES);
}
