#include "boot/reattach.h"

#include <string.h>

#include "base/log.h"
#include "boot/agent/accept.h"
#include "link/authenticator.h"
#include "link/dial.h"
#include "link/net.h"
#include "link/noise.h"

enum { FIRST_PAUSE_MS = 10, LONGEST_PAUSE_MS = 1000, LEAST_PATIENCE_MS = 10000, LEAST_PORTS = 3 };

struct reattach_server {
    struct authenticator *auth;
    struct key key;
    const struct reattach_server_ops *ops;
    void *ctx;
};

struct reattach_call {
    struct loop *loop;
    const struct reattach_contact *contact;
    struct key key;
    struct buf greeting;
    struct dial *dial;
    struct timer timer;
    uint32_t pause_ms;
    uint64_t deadline_ms;
    void (*done)(void *ctx, struct link *link);
    void *ctx;
};

static struct codec *answer(void *ctx)
{
    return noise_answer_shared(MODE_REATTACH, &((struct reattach_server *)ctx)->key);
}

static void admit(void *ctx, struct link *link, struct span frame)
{
    const struct reattach_server *s = ctx;
    struct greeting g;
    struct error why;
    enum verdict verdict =
        greeting_decode(&g, frame, &why) ? s->ops->judge(s->ctx, g.node_rank) : VERDICT_REFUSED;

    if (verdict == VERDICT_WELCOME) {
        verdict_send(link, verdict, NULL);
        s->ops->arrived(s->ctx, g.node_rank, g.nodes, link);
        return;
    }
    fail(&why, "the launcher does not wait for this host");
    verdict_send_last(link, verdict, &why);
}

struct reattach_server *reattach_server_new(struct loop *loop, struct tree_config *config,
                                            const struct interfaces *interfaces, size_t hosts,
                                            const struct reattach_server_ops *ops, void *ctx)
{
    static const struct authenticator_ops auth_ops = {answer, admit};
    struct reattach_contact *contact = &config->reattach;
    struct port_range ports = config->ports;
    /* Logins need a port more than this does. */
    bool may_listen = !ports.first || ports.last - ports.first + 1 >= LEAST_PORTS;
    int fd = may_listen ? net_listen(NULL, ports.first, ports.last, &contact->port) : -1;

    if (fd < 0) {
        trace("no port is free for re-attachment, so hosts will be lost with their parents");
        contact->port = 0;
        return NULL;
    }

    struct reattach_server *s = NEW(struct reattach_server);
    *s = (struct reattach_server){.ops = ops, .ctx = ctx};
    random_fill(&s->key, sizeof s->key);
    memcpy(contact->key, &s->key, sizeof contact->key);
    acceptor_addresses(config, interfaces, &contact->addresses);
    s->auth = authenticator_new_take(loop, fd, hosts, &auth_ops, s);
    return s;
}

void reattach_server_free(struct reattach_server *s)
{
    if (!s)
        return;
    authenticator_free(s->auth);
    key_wipe(&s->key);
    free(s);
}

static struct codec *codec(void *ctx)
{
    return noise_call(&(struct noise_hello){.mode = MODE_REATTACH},
                      &((struct reattach_call *)ctx)->key);
}

static void give_up(void *ctx)
{
    const struct reattach_call *c = ctx;

    c->done(c->ctx, NULL);
}

static void failed(void *ctx, const struct error *why, bool refused)
{
    give_up(ctx);
}

static void call(void *ctx);

static void answered(void *ctx, struct link *link, struct span frame)
{
    struct reattach_call *c = ctx;
    struct error why;
    enum verdict verdict = verdict_decode(frame, &why);

    if (verdict == VERDICT_WELCOME) {
        c->done(c->ctx, link);
        return;
    }
    link_free(link);
    dial_free(c->dial);
    c->dial = NULL;
    if (verdict != VERDICT_LATER || loop_now(c->loop) > c->deadline_ms) {
        give_up(c);
        return;
    }
    timer_start(&c->timer, c->loop, c->pause_ms, call, c);
    c->pause_ms = MIN(2 * c->pause_ms, LONGEST_PAUSE_MS);
}

static void call(void *ctx)
{
    static const struct dial_ops ops = {codec, answered, failed};
    struct reattach_call *c = ctx;

    c->dial = dial_new(c->loop, &c->contact->addresses, c->contact->port, buf_span(&c->greeting),
                       &ops, c);
    timer_start(&c->timer, c->loop, REATTACH_CALL_MS, give_up, c);
}

struct reattach_call *reattach_call_new(struct loop *loop, const struct tree_config *config,
                                        uint32_t host, uint32_t count,
                                        void (*done)(void *ctx, struct link *link), void *ctx)
{
    struct reattach_call *c = NEW(struct reattach_call);

    *c = (struct reattach_call){loop, &config->reattach, .pause_ms = FIRST_PAUSE_MS, .done = done,
                                .ctx = ctx};
    /* The launcher may take that long to find that the parent has gone silent. */
    c->deadline_ms = loop_now(loop) + MAX(2 * (uint64_t)config->host_ms, LEAST_PATIENCE_MS);
    memcpy(&c->key, config->reattach.key, sizeof c->key);
    greeting_encode((struct greeting){.node_rank = host, .nodes = count}, &c->greeting);
    call(c);
    return c;
}

void reattach_call_free(struct reattach_call *c)
{
    if (!c)
        return;
    dial_free(c->dial);
    timer_stop(&c->timer);
    buf_fini(&c->greeting);
    key_wipe(&c->key);
    free(c);
}
