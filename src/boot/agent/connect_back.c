#include "boot/agent/connect_back.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "boot/agent/confirm.h"
#include "boot/agent/step_environment.h"
#include "boot/greeting.h"
#include "link/dial.h"

/* The agent's pipes are tried beside TCP if no address has connected after UNCONNECTED_MS, or if
 * one has connected but has not answered after UNANSWERED_MS more. */
enum { UNCONNECTED_MS = 1000, UNANSWERED_MS = 5000 };

struct caller {
    struct loop *loop;
    const struct contact *contact;
    enum contact_kind kind;
    struct noise_hello hello;
    struct key key;
    int claim; /* the socket from confirm_offer(), or -1 */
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
    if (c->tried_pipes || c->kind != CONTACT_PIPES)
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

static void print_key(uint64_t ticket, const struct key *public)
{
    struct buf line = {0};

    buf_printf(&line, SCRIPT_MARK " key %" PRIu64 " ", ticket);
    buf_hex(&line, BYTES_OF(*public));
    buf_u8(&line, '\n');
    file_write_all(STDOUT_FILENO, buf_span(&line));
    buf_fini(&line);
}

static void choose_key(struct caller *c)
{
    const char *path = c->contact->key_path, *step_host = getenv("SLURMD_NODENAME");
    bool silent = c->kind == CONTACT_SILENT;
    struct key_pair pair;
    struct error unusable;

    if (c->kind == CONTACT_STEP)
        c->hello.ticket = contact_ticket_for(c->hello.ticket, step_host ? step_host : "");
    key_pair_generate(&pair);
    if (!silent)
        print_key(c->hello.ticket, &pair.public);

    bool shared = path && key_load(strcmp(path, CONTACT_SECRET) ? path : NULL, &c->key, &unusable);
    c->hello.mode = shared ? MODE_AGENT_KEYED : silent ? MODE_AGENT_CLAIMED : MODE_AGENT;
    if (!shared)
        c->over = !key_agree(&pair, &c->contact->parent_key, &c->key);
    if (c->hello.mode == MODE_AGENT_CLAIMED) {
        c->hello.claimed = pair.public;
        c->claim = confirm_offer(&c->hello);
    }
    key_wipe(&pair.secret);
}

/* PBS gives its tasks /dev/null for stdin. With any other stdin, the agent is a site's own program
 * that is only named pbs_tmrsh, and its pipes can be used. */
static enum contact_kind actual_kind(const struct contact *contact)
{
    struct stat input;

    return contact->kind == CONTACT_SILENT && fstat(STDIN_FILENO, &input) == 0 &&
                   !S_ISCHR(input.st_mode)
               ? CONTACT_PIPES
               : contact->kind;
}

struct link *connect_back(struct loop *loop, const struct contact *contact, struct host_info *info,
                          struct error *err)
{
    static const struct dial_ops ops = {codec, answered, failed};
    struct caller c = {.loop = loop,
                       .contact = contact,
                       .kind = actual_kind(contact),
                       .hello = contact->hello,
                       .claim = -1,
                       .err = err};
    struct buf greeting = {0};

    fail(err, "no address answered on port %u", contact->port);
    if (c.kind == CONTACT_STEP)
        step_environment_receive();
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
    dial_results(c.dial, &info->reached, &info->unreached);
    dial_free(c.dial);
    buf_fini(&greeting);
    key_wipe(&c.key);
    if (c.claim >= 0)
        close(c.claim);
    if (!c.link)
        fail_at(err, "the daemon cannot reach its parent: ");
    return c.link;
}
