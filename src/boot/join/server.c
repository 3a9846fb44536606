#include "boot/join/server.h"

#include <string.h>

#include "base/list.h"
#include "base/log.h"
#include "base/text.h"
#include "link/authenticator.h"
#include "link/net.h"
#include "link/noise.h"

enum { NAMES_SHOWN = 8, REFUSALS_REPORTED = 5 };

struct member {
    struct list_link in_server;
    struct join_server *server;
    struct joiner joiner;
    uint32_t node_rank;
    struct address from;
    bool has_run; /* the host took part in an earlier attempt, and was not just a spare */
};

struct join_server {
    struct loop *loop;
    const struct join *join;
    struct authenticator *auth;
    struct list members;
    struct member **numbered; /* indexed by node rank */
    bool open;
    enum late_joiners late;
    uint32_t attempts;
    size_t have_run; /* how many members have HAS_RUN set */
    unsigned refusals;
};

static struct link *remove_member(struct member *member)
{
    struct link *link = member->joiner.link;

    if (member->node_rank != NO_RANK)
        member->server->numbered[member->node_rank] = NULL;
    member->server->have_run -= member->has_run;
    list_remove(&member->server->members, &member->in_server);
    free(member->joiner.name);
    free(member);
    return link;
}

static void member_left(void *ctx, const struct error *why, bool refused)
{
    trace("%s left before the start", ((struct member *)ctx)->joiner.name);
    link_free(remove_member(ctx));
}

static void ignore(void *ctx, struct span frame)
{
}

static bool matches_job(const struct join *join, const struct greeting *g, struct error *why)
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

/* Finds the member, if any, that an earlier process registered for the same node. That process may
 * have died unnoticed. */
static struct member *predecessor(const struct join_server *server, const struct greeting *g,
                                  const struct address *from)
{
    if (g->node_rank != NO_RANK)
        return server->numbered[g->node_rank];
    for (struct list_link *at = server->members.first; at; at = at->next) {
        struct member *member = LIST_ITEM(at, struct member, in_server);

        if (span_is(g->name, member->joiner.name) && !address_equal(from, &member->from))
            return member;
    }
    return NULL;
}

static void refuse(struct link *link, const struct error *why)
{
    notice("refused a host: %s", why->cause);
    admission_send_last(link, ADMISSION_REFUSED, why);
}

static void admit(void *ctx, struct link *link, struct span frame)
{
    static const struct link_ops ops = {ignore, member_left};
    struct join_server *server = ctx;
    struct address from = net_remote_end(link_fd(link), NULL);
    struct greeting g;
    struct error why;

    if (!greeting_decode(&g, frame, &why) || !matches_job(server->join, &g, &why)) {
        refuse(link, &why);
        return;
    }

    struct member *member = predecessor(server, &g, &from);
    if (member) {
        fail(&why, "%.*s has taken this host's place", SPAN_ARG(g.name));
        admission_send_last(remove_member(member), ADMISSION_REFUSED, &why);
    }

    bool late = !server->open || server->members.count >= server->join->nodes - 1;
    if (late && (server->late == LATE_REFUSED || server->members.count == MAX_HOSTS)) {
        fail(&why, "the job has already started, with all its %u hosts", server->join->nodes);
        refuse(link, &why);
        return;
    }

    member = NEW(struct member);
    *member = (struct member){.server = server,
                              .joiner = {.name = span_dup(g.name), .slots = g.slots, .link = link},
                              .node_rank = g.node_rank,
                              .from = from};
    member->has_run = g.attempts > 0 && !g.was_spare;
    server->have_run += member->has_run;
    list_append(&server->members, &member->in_server);
    if (g.node_rank != NO_RANK)
        server->numbered[g.node_rank] = member;
    trace("%s has joined from %s", member->joiner.name, address_format(&from).text);
    server->attempts = MAX(server->attempts, MAX(g.attempts, g.was_spare));
    admission_send(
        link, !server->open && server->late == LATE_SPARE ? ADMISSION_SPARE : ADMISSION_WAIT, NULL);
    link_attach(link, server->loop, &ops, member);
}

static void refused(void *ctx, const struct address *from, const struct error *why)
{
    struct join_server *server = ctx;

    if (server->open && server->refusals++ < REFUSALS_REPORTED)
        notice("refused a caller at %s: %s", address_format(from).text, why->cause);
}

static struct codec *answer(void *ctx)
{
    return noise_answer_shared(MODE_JOIN, &((struct join_server *)ctx)->join->key);
}

struct join_server *join_server_new_take(struct loop *loop, const struct join *join, int listener)
{
    static const struct authenticator_ops ops = {
        .codec = answer, .admit = admit, .refused = refused};
    struct join_server *server = NEW(struct join_server);

    server->loop = loop;
    server->join = join;
    server->numbered = xcalloc(join->nodes, sizeof(struct member *));
    server->auth = authenticator_new_take(loop, listener, join->nodes, &ops, server);
    return server;
}

void join_server_free(struct join_server *server, const struct error *why)
{
    if (!server)
        return;
    for (struct list_link *at = server->members.first, *next; at; at = next) {
        next = at->next;
        admission_send_last(remove_member(LIST_ITEM(at, struct member, in_server)),
                            ADMISSION_REFUSED, why);
    }
    authenticator_free(server->auth);
    free(server->numbered);
    free(server);
}

void join_server_dismiss(struct join_server *server, const struct error *verdict, bool again)
{
    LIST_FOR_EACH (member, &server->members, struct member, in_server)
        admission_send_last(remove_member(member),
                            again          ? ADMISSION_LATER
                            : server->open ? ADMISSION_REFUSED
                                           : ADMISSION_OVER,
                            verdict);
}

void join_server_open(struct join_server *server, enum late_joiners late)
{
    server->open = true;
    server->late = late;
}

size_t join_server_waiting(const struct join_server *server)
{
    return server->members.count;
}

void join_server_list_waiting(const struct join_server *server, struct strv *names)
{
    LIST_FOR_EACH (member, &server->members, struct member, in_server)
        strv_add(names, member->joiner.name);
}

uint32_t join_server_attempts(const struct join_server *server)
{
    return server->attempts;
}

bool join_server_misses_earlier_hosts(const struct join_server *server)
{
    return server->attempts && server->have_run < server->join->nodes - 1;
}

static struct joiner hand_over(struct member *member)
{
    struct joiner joiner = member->joiner;

    link_detach(joiner.link);
    member->joiner.name = NULL;
    remove_member(member);
    return joiner;
}

bool join_server_take(struct join_server *server, uint32_t node, struct joiner *joiner)
{
    struct member *found = node < server->join->nodes ? server->numbered[node] : NULL;

    for (struct list_link *at = server->members.first; at && !found; at = at->next)
        if (LIST_ITEM(at, struct member, in_server)->node_rank == NO_RANK)
            found = LIST_ITEM(at, struct member, in_server);
    if (found)
        *joiner = hand_over(found);
    return found;
}

static int by_name(const void *a, const void *b)
{
    return strverscmp((*(struct member *const *)a)->joiner.name,
                      (*(struct member *const *)b)->joiner.name);
}

void join_server_close(struct join_server *server, struct joiner *joiners)
{
    struct member **unnumbered = xcalloc(server->members.count, sizeof(struct member *));
    size_t count = 0, next = 0;

    for (struct list_link *at = server->members.first; at; at = at->next)
        if (LIST_ITEM(at, struct member, in_server)->node_rank == NO_RANK)
            unnumbered[count++] = LIST_ITEM(at, struct member, in_server);
    qsort(unnumbered, count, sizeof(struct member *), by_name);

    for (uint32_t node = 1; node < server->join->nodes; node++) {
        struct member *member =
            server->numbered[node] || next == count ? server->numbered[node] : unnumbered[next++];

        joiners[node - 1] = member ? hand_over(member) : (struct joiner){0};
    }
    free(unnumbered);
    server->open = false;
    if (server->late != LATE_SPARE)
        return;
    LIST_FOR_EACH (member, &server->members, struct member, in_server) {
        admission_send(member->joiner.link, ADMISSION_SPARE, NULL);
        link_flush(member->joiner.link);
    }
}

void join_server_describe_missing(const struct join_server *server, uint32_t least, struct buf *out)
{
    const struct join *join = server->join;
    size_t missing = least - MIN(1 + server->members.count, least), shown = 0;

    if (missing == 0) {
        buf_puts(out, "any further hosts");
    } else if (join->node_rank != NO_RANK && least == join->nodes) {
        buf_printf(out, "node%s", plural(missing));
        for (uint32_t node = 1; node < join->nodes && shown < MIN(missing, NAMES_SHOWN); node++)
            if (!server->numbered[node])
                buf_printf(out, "%s %u", shown++ ? "," : "", node);
        if (missing > shown)
            buf_printf(out, " and %zu more", missing - shown);
    } else {
        buf_printf(out, "%zu more host%s", missing, plural(missing));
    }
    buf_printf(out, " to join (here: %s", join->name);
    shown = 0;
    for (struct list_link *at = server->members.first; at && shown++ < NAMES_SHOWN; at = at->next)
        buf_printf(out, ", %s", LIST_ITEM(at, struct member, in_server)->joiner.name);
    buf_puts(out, shown > NAMES_SHOWN ? ", ...)" : ")");
}
