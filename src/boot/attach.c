#include "boot/attach.h"

#include <string.h>

#include "boot/agent/accept.h"
#include "link/authenticator.h"
#include "link/dial.h"
#include "link/net.h"
#include "link/noise.h"

enum { FIRST_PAUSE_MS = 10, LONGEST_PAUSE_MS = 1000, LEAST_PORTS = 3 };

struct attach_server {
    struct authenticator *auth;
    struct key key;
    const struct attach_server_ops *ops;
    void *ctx;
};

struct attach_call {
    struct loop *loop;
    struct attach_request request;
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
    return noise_answer_shared(MODE_ATTACH, &((struct attach_server *)ctx)->key);
}

static void admit(void *ctx, struct link *link, struct span frame)
{
    const struct attach_server *s = ctx;
    struct greeting g;
    struct error why;
    enum admission admission =
        greeting_decode(&g, frame, &why) ? s->ops->judge(s->ctx, g.node_rank) : ADMISSION_REFUSED;

    if (admission == ADMISSION_WELCOME) {
        admission_send(link, admission, NULL);
        s->ops->arrived(s->ctx, g.node_rank, g.nodes, link);
        return;
    }
    fail(&why, "this host is not expected");
    admission_send_last(link, admission, &why);
}

struct attach_server *attach_server_new(struct loop *loop, const struct tree_config *config,
                                        const struct interfaces *interfaces, size_t hosts,
                                        struct attach_contact *contact,
                                        const struct attach_server_ops *ops, void *ctx)
{
    static const struct authenticator_ops auth_ops = {.codec = answer, .admit = admit};
    struct port_range ports = config->ports;
    /* If the user's port range is small, leave its ports for the logins, which need them more. */
    bool may_listen = !ports.first || ports.last - ports.first + 1 >= LEAST_PORTS;
    int fd = may_listen ? net_listen(NULL, ports.first, ports.last, &contact->port) : -1;

    if (fd < 0) {
        contact->port = 0;
        return NULL;
    }

    struct attach_server *s = NEW(struct attach_server);
    *s = (struct attach_server){.ops = ops, .ctx = ctx};
    random_fill(&s->key, sizeof s->key);
    memcpy(contact->key, &s->key, sizeof contact->key);
    acceptor_addresses(config, interfaces, &contact->addresses);
    s->auth = authenticator_new_take(loop, fd, hosts, &auth_ops, s);
    return s;
}

void attach_server_free(struct attach_server *s)
{
    if (!s)
        return;
    authenticator_free(s->auth);
    key_wipe(&s->key);
    free(s);
}

static struct codec *codec(void *ctx)
{
    return noise_call(&(struct noise_hello){.mode = MODE_ATTACH},
                      &((struct attach_call *)ctx)->key);
}

static void give_up(void *ctx)
{
    const struct attach_call *c = ctx;

    c->done(c->ctx, NULL);
}

static void failed(void *ctx, const struct error *why, bool refused)
{
    give_up(ctx);
}

static void call(void *ctx);

static void answered(void *ctx, struct link *link, struct span frame)
{
    struct attach_call *c = ctx;
    struct error why;
    enum admission admission = admission_decode(frame, &why);

    if (admission == ADMISSION_WELCOME) {
        c->done(c->ctx, link);
        return;
    }
    link_free(link);
    dial_free(c->dial);
    c->dial = NULL;
    if (admission != ADMISSION_LATER || loop_now(c->loop) > c->deadline_ms) {
        give_up(c);
        return;
    }
    timer_start(&c->timer, c->loop, c->pause_ms, call, c);
    c->pause_ms = MIN(2 * c->pause_ms, LONGEST_PAUSE_MS);
}

static void call(void *ctx)
{
    static const struct dial_ops ops = {codec, answered, failed};
    struct attach_call *c = ctx;
    const struct attach_contact *contact = c->request.contact;

    c->dial =
        dial_new(c->loop, &contact->addresses, contact->port, buf_span(&c->greeting), &ops, c);
    if (!c->request.no_deadline)
        timer_start(&c->timer, c->loop, ATTACH_CALL_MS, give_up, c);
}

struct attach_call *attach_call_new(struct loop *loop, struct attach_request request,
                                    void (*done)(void *ctx, struct link *link), void *ctx)
{
    struct attach_call *c = NEW(struct attach_call);

    *c = (struct attach_call){
        .loop = loop, .request = request, .pause_ms = FIRST_PAUSE_MS, .done = done, .ctx = ctx};
    c->deadline_ms = loop_now(loop) + request.later_ms;
    memcpy(&c->key, request.contact->key, sizeof c->key);
    greeting_encode((struct greeting){.node_rank = request.host, .nodes = request.count},
                    &c->greeting);
    call(c);
    return c;
}

void attach_call_free(struct attach_call *c)
{
    if (!c)
        return;
    dial_free(c->dial);
    timer_stop(&c->timer);
    buf_fini(&c->greeting);
    key_wipe(&c->key);
    free(c);
}
