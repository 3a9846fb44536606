#include "boot/agent/connect_back.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "boot/greeting.h"
#include "link/dial.h"

/* How long TCP gets before the agent's pipes are tried too: if nothing connects, and if something
 * connects that then does not answer. */
enum { UNCONNECTED_MS = 1000, UNANSWERED_MS = 5000 };

struct caller {
    struct loop *loop;
    const struct contact *contact;
    struct noise_hello hello;
    struct key key;
    struct dial *dial;
    struct timer fallback, deadline;
    bool waited, tried_pipes, over;
    struct link *link;
    struct error *err;
};

static struct codec *codec(void *ctx)
{
    const struct caller *c = ctx;

    return noise_call(&c->hello, &c->key);
}

static void answered(void *ctx, struct link *link, struct span frame)
{
    struct caller *c = ctx;

    c->link = link;
    c->over = true;
}

static bool try_pipes(struct caller *c)
{
    if (c->tried_pipes || c->contact->for_step)
        return false;
    c->tried_pipes = true;
    file_write_all(STDOUT_FILENO, SPAN(SCRIPT_MARK " stdio\n"));
    dial_add_take(c->dial, fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3),
                  fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3));
    return true;
}

static void failed(void *ctx, const struct error *why, bool refused)
{
    struct caller *c = ctx;

    if (!c->tried_pipes)
        *c->err = *why;
    c->over = refused || !try_pipes(c);
}

static void fall_back(void *ctx)
{
    struct caller *c = ctx;
    struct addresses reached = {0}, unreached = {0};

    dial_results(c->dial, &reached, &unreached);
    if (reached.count && !c->waited)
        timer_start(&c->fallback, c->loop, UNANSWERED_MS, fall_back, c);
    else
        try_pipes(c);
    c->waited = true;
    addresses_fini(&reached);
    addresses_fini(&unreached);
}

static void stop(void *ctx)
{
    ((struct caller *)ctx)->over = true;
}

static void signalled(void *ctx, int number)
{
    if (signal_asks_to_end(number))
        stop(ctx);
}

static void choose_key(struct caller *c)
{
    const char *path = c->contact->key_path, *step_host = getenv("SLURMD_NODENAME");
    struct buf line = {0};
    struct key_pair pair;
    struct error unusable;

    if (c->contact->for_step)
        c->hello.ticket = contact_ticket_for(c->hello.ticket, step_host ? step_host : "");
    key_pair_generate(&pair);
    buf_printf(&line, SCRIPT_MARK " key %" PRIu64 " ", c->hello.ticket);
    buf_hex(&line, BYTES_OF(pair.public));
    buf_u8(&line, '\n');
    file_write_all(STDOUT_FILENO, buf_span(&line));
    buf_fini(&line);

    bool shared = path && key_load(strcmp(path, CONTACT_SECRET) ? path : NULL, &c->key, &unusable);
    c->hello.mode = shared ? MODE_AGENT_KEYED : MODE_AGENT;
    if (!shared)
        c->over = !key_agree(&pair, &c->contact->parent_key, &c->key);
    key_wipe(&pair.secret);
}

struct link *connect_back(struct loop *loop, const struct contact *contact, struct host_info *facts,
                          struct error *err)
{
    static const struct dial_ops ops = {codec, answered, failed};
    struct caller c = {loop, contact, contact->hello, .err = err};
    struct buf greeting = {0};

    fail(err, "no address answered on port %u", contact->port);
    choose_key(&c);
    greeting_encode((struct greeting){0}, &greeting);
    c.dial = dial_new(loop, &contact->addresses, contact->port, buf_span(&greeting), &ops, &c);
    timer_start(&c.fallback, loop, UNCONNECTED_MS, fall_back, &c);
    if (contact->patience_ms)
        timer_start(&c.deadline, loop, contact->patience_ms, stop, &c);
    loop_on_signal(loop, signalled, &c);
    while (!c.over)
        loop_turn(loop);

    loop_on_signal(loop, NULL, NULL);
    timer_stop(&c.fallback);
    timer_stop(&c.deadline);
    dial_results(c.dial, &facts->reached, &facts->unreached);
    dial_free(c.dial);
    buf_fini(&greeting);
    key_wipe(&c.key);
    if (!c.link)
        fail_at(err, "the daemon cannot reach its parent: ");
    return c.link;
}
