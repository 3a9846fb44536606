#include "boot/join/server.h"

#include <string.h>

#include "base/list.h"
#include "base/log.h"
#include "base/text.h"
#include "link/authenticator.h"
#include "link/net.h"
#include "link/noise.h"

enum { NAMES_SHOWN = 8, STRANGERS_REPORTED = 5 };

struct affinity {
    struct list_link in_lobby;
    struct join_server *lobby;
    struct joiner guest;
    uint32_t node_rank;
    struct address from;
};

struct join_server {
    struct loop *loop;
    const struct join *join;
    struct authenticator *auth;
    struct list seats;
    struct affinity **numbered; /* by node */
    bool open, may_reopen;
    unsigned strangers;
};

static struct link *vacate(struct affinity *seat)
{
    struct link *link = seat->guest.link;

    if (seat->node_rank != NO_RANK)
        seat->lobby->numbered[seat->node_rank] = NULL;
    list_remove(&seat->lobby->seats, &seat->in_lobby);
    free(seat->guest.name);
    free(seat);
    return link;
}

static void left(void *ctx, const struct error *why, bool refused)
{
    trace("%s left before the start", ((struct affinity *)ctx)->guest.name);
    link_free(vacate(ctx));
}

static void ignore(void *ctx, struct span frame)
{
}

static bool agrees(const struct join *join, const struct greeting *g, struct error *why)
{
    if (!span_is(g->job_id, join->job_id))
        return fail(why, "%.*s has --job-id '%.*s', and node 0 has '%s'", SPAN_ARG(g->name),
                    SPAN_ARG(g->job_id), join->job_id);
    if (g->nodes != join->nodes)
        return fail(why, "%.*s has --nodes %u, and node 0 has --nodes %u", SPAN_ARG(g->name),
                    g->nodes, join->nodes);
    if (g->node_rank != NO_RANK && (g->node_rank == 0 || g->node_rank >= join->nodes))
        return fail(why, "%.*s cannot be node %u of %u", SPAN_ARG(g->name), g->node_rank, g->nodes);
    return g->slots <= MAX_RANKS || fail(why, "%.*s has too many slots", SPAN_ARG(g->name));
}

/* The seat of an earlier incarnation, which may have died without a word. */
static struct affinity *predecessor(const struct join_server *lobby, const struct greeting *g,
                                    const struct address *from)
{
    if (g->node_rank != NO_RANK)
        return lobby->numbered[g->node_rank];
    for (struct list_link *at = lobby->seats.first; at; at = at->next) {
        struct affinity *seat = LIST_ITEM(at, struct affinity, in_lobby);

        if (span_is(g->name, seat->guest.name) && !address_equal(from, &seat->from))
            return seat;
    }
    return NULL;
}

static void refuse(struct link *link, const struct error *why)
{
    notice("refused a host: %s", why->cause);
    verdict_send_last(link, VERDICT_REFUSED, why);
}

static void admit(void *ctx, struct link *link, struct span frame)
{
    static const struct link_ops ops = {ignore, left};
    struct join_server *lobby = ctx;
    struct address from = net_remote_end(link_fd(link), NULL);
    struct greeting g;
    struct error why;

    if (!greeting_decode(&g, frame, &why) || !agrees(lobby->join, &g, &why)) {
        refuse(link, &why);
        return;
    }

    struct affinity *seat = predecessor(lobby, &g, &from);
    if (seat) {
        fail(&why, "%.*s has taken this host's place", SPAN_ARG(g.name));
        verdict_send_last(vacate(seat), VERDICT_REFUSED, &why);
    }
    if (!lobby->open || join_server_is_full(lobby)) {
        fail(&why, "the job has already started, with all its %u hosts", lobby->join->nodes);
        if (lobby->may_reopen)
            verdict_send_last(link, VERDICT_LATER, &why);
        else
            refuse(link, &why);
        return;
    }

    seat = NEW(struct affinity);
    *seat = (struct affinity){{0}, lobby, {span_dup(g.name), g.slots, link}, g.node_rank, from};
    list_append(&lobby->seats, &seat->in_lobby);
    if (g.node_rank != NO_RANK)
        lobby->numbered[g.node_rank] = seat;
    trace("%s has joined from %s", seat->guest.name, address_format(&from).text);
    verdict_send(link, VERDICT_WAIT, NULL);
    link_attach(link, lobby->loop, &ops, seat);
}

static void refused(void *ctx, const struct address *from, const struct error *why)
{
    struct join_server *lobby = ctx;

    if (lobby->open && lobby->strangers++ < STRANGERS_REPORTED)
        notice("refused a caller at %s: %s", address_format(from).text, why->cause);
}

static struct codec *answer(void *ctx)
{
    return noise_answer_shared(MODE_JOIN, &((struct join_server *)ctx)->join->key);
}

struct join_server *join_server_new_take(struct loop *loop, const struct join *join, int listener)
{
    static const struct authenticator_ops ops = {answer, admit, .refused = refused};
    struct join_server *lobby = NEW(struct join_server);

    lobby->loop = loop;
    lobby->join = join;
    lobby->numbered = xcalloc(join->nodes, sizeof(struct affinity *));
    lobby->auth = authenticator_new_take(loop, listener, join->nodes, &ops, lobby);
    return lobby;
}

void join_server_free(struct join_server *lobby, const struct error *why)
{
    if (!lobby)
        return;
    for (struct list_link *at = lobby->seats.first, *next; at; at = next) {
        next = at->next;
        verdict_send_last(vacate(LIST_ITEM(at, struct affinity, in_lobby)), VERDICT_REFUSED, why);
    }
    authenticator_free(lobby->auth);
    free(lobby->numbered);
    free(lobby);
}

void join_server_open(struct join_server *lobby, bool may_reopen)
{
    lobby->open = true;
    lobby->may_reopen = may_reopen;
}

bool join_server_is_full(const struct join_server *lobby)
{
    return lobby->seats.count == lobby->join->nodes - 1;
}

static int by_name(const void *a, const void *b)
{
    return strverscmp((*(struct affinity *const *)a)->guest.name,
                      (*(struct affinity *const *)b)->guest.name);
}

void join_server_close(struct join_server *lobby, struct joiner *guests)
{
    struct affinity **unnumbered = xcalloc(lobby->seats.count, sizeof(struct affinity *));
    size_t count = 0, next = 0;

    for (struct list_link *at = lobby->seats.first; at; at = at->next)
        if (LIST_ITEM(at, struct affinity, in_lobby)->node_rank == NO_RANK)
            unnumbered[count++] = LIST_ITEM(at, struct affinity, in_lobby);
    qsort(unnumbered, count, sizeof(struct affinity *), by_name);

    for (uint32_t node = 1; node < lobby->join->nodes; node++) {
        struct affinity *seat = lobby->numbered[node] ? lobby->numbered[node] : unnumbered[next++];

        guests[node - 1] = seat->guest;
        link_detach(seat->guest.link);
        verdict_send(seat->guest.link, VERDICT_WELCOME, NULL);
        seat->guest.name = NULL;
        vacate(seat);
    }
    free(unnumbered);
    lobby->open = false;
}

void join_server_describe_missing(const struct join_server *lobby, struct buf *out)
{
    const struct join *join = lobby->join;
    size_t missing = join->nodes - 1 - lobby->seats.count, shown = 0;

    if (join->node_rank != NO_RANK) {
        buf_printf(out, "node%s", plural(missing));
        for (uint32_t node = 1; node < join->nodes && shown < MIN(missing, NAMES_SHOWN); node++)
            if (!lobby->numbered[node])
                buf_printf(out, "%s %u", shown++ ? "," : "", node);
        if (missing > shown)
            buf_printf(out, " and %zu more", missing - shown);
    } else {
        buf_printf(out, "%zu more host%s", missing, plural(missing));
    }
    buf_printf(out, " to join (here: %s", join->name);
    shown = 0;
    for (struct list_link *at = lobby->seats.first; at && shown++ < NAMES_SHOWN; at = at->next)
        buf_printf(out, ", %s", LIST_ITEM(at, struct affinity, in_lobby)->guest.name);
    buf_puts(out, shown > NAMES_SHOWN ? ", ...)" : ")");
}
