#include "boot/agent/accept.h"

#include <errno.h>

#include "link/net.h"

enum {
    MAX_ADDRESSES = 32,
    MAX_CLAIMS = 8, /* for one ticket; each costs a run of the agent */
};

void acceptor_addresses(const struct tree_config *config, const struct interfaces *all,
                        struct addresses *offered)
{
    for (size_t i = 0; i < all->count && offered->count < MAX_ADDRESSES; i++)
        if ((!config->net_include || interface_matches(&all->v[i], config->net_include)) &&
            (!config->net_exclude || !interface_matches(&all->v[i], config->net_exclude)))
            addresses_add(offered, &all->v[i].address);
    if (offered->count == 0)
        addresses_add(offered, &address_loopback);
}

void acceptor_init(struct acceptor *a, const struct tree_config *config,
                   const struct interfaces *interfaces, const struct acceptor_ops *ops, void *ctx)
{
    struct error unusable;

    *a = (struct acceptor){.config = config, .ops = ops, .ctx = ctx};
    key_pair_generate(&a->pair);
    a->has_shared = key_load(config->key_path, &a->shared, &unusable);
    a->contact.parent_key = a->pair.public;
    a->contact.kind = config->agent_kind == AGENT_SLURM ? CONTACT_STEP
                      : config->agent_kind == AGENT_PBS ? CONTACT_SILENT
                                                        : CONTACT_PIPES;
    if (a->has_shared)
        a->contact.key_path = xstrdup(config->key_path ? config->key_path : CONTACT_SECRET);
    random_fill(a->contact.hello.job, sizeof a->contact.hello.job);
    acceptor_addresses(config, interfaces, &a->contact.addresses);
}

static void ticket_free(void *ctx)
{
    struct ticket *ticket = ctx;

    key_wipe(&ticket->key);
    free(ticket->claims);
    free(ticket);
}

void acceptor_fini(struct acceptor *a)
{
    authenticator_free(a->auth);
    table_fini(&a->tickets, ticket_free);
    contact_fini(&a->contact);
    key_wipe(&a->pair.secret);
    key_wipe(&a->shared);
}

void acceptor_issue(struct acceptor *a, const char *name, struct attempt *attempt,
                    struct login_host *host)
{
    struct ticket *ticket = NEW(struct ticket);
    uint64_t number = a->contact.hello.ticket;

    if (a->contact.kind == CONTACT_STEP)
        number = contact_ticket_for(number, name);
    *ticket = (struct ticket){.attempt = attempt, .host = host, .number = number};
    table_put(&a->tickets, BYTES_OF(number), ticket);
}

bool acceptor_hear_key(struct acceptor *a, const struct attempt *attempt, struct span line)
{
    struct ticket *ticket = NULL;
    struct key theirs;
    uint64_t number;

    if (span_number(span_word(&line), UINT64_MAX, &number))
        ticket = table_get(&a->tickets, BYTES_OF(number));
    if (!ticket || ticket->attempt != attempt || ticket->has_key ||
        !hex_decode(span_word(&line), &theirs, sizeof theirs))
        return false;
    ticket->has_key = key_agree(&a->pair, &theirs, &ticket->key);
    authenticator_retry_keys(a->auth);
    return true;
}

void acceptor_hear_confirmation(struct acceptor *a, struct ticket *ticket, bool confirmed)
{
    ticket->confirming = false;
    if (confirmed)
        ticket->has_key = key_agree(&a->pair, &ticket->claims[ticket->nclaims - 1], &ticket->key);
    authenticator_retry_keys(a->auth);
}

/* The agent is run to check one claimed key at a time, and never twice for the same key. */
static enum noise_lookup check_claim(struct acceptor *a, struct ticket *ticket,
                                     const struct key *claimed)
{
    if (ticket->confirming)
        return LOOKUP_LATER;
    for (size_t i = 0; i < ticket->nclaims; i++)
        if (span_equal(BYTES_OF(ticket->claims[i]), BYTES_OF(*claimed)))
            return LOOKUP_UNKNOWN;
    if (ticket->nclaims == MAX_CLAIMS)
        return LOOKUP_UNKNOWN;
    *PUSH(ticket->claims, ticket->nclaims) = *claimed;
    ticket->confirming = true;
    a->ops->confirm(ticket, claimed);
    return LOOKUP_LATER;
}

static enum noise_lookup find_key(void *ctx, const struct noise_hello *hello, struct key *key)
{
    struct acceptor *a = ctx;
    bool claims = hello->mode == MODE_AGENT_CLAIMED && a->contact.kind == CONTACT_SILENT;
    struct ticket *ticket = table_get(&a->tickets, BYTES_OF(hello->ticket));

    if (!ticket || !a->ops->is_valid(ticket) ||
        !span_equal(BYTES_OF(hello->job), BYTES_OF(a->contact.hello.job)))
        return LOOKUP_UNKNOWN;
    if (hello->mode == MODE_AGENT_KEYED && a->has_shared) {
        *key = a->shared;
        return LOOKUP_FOUND;
    }
    if (hello->mode != MODE_AGENT && !claims)
        return LOOKUP_UNKNOWN;
    if (ticket->has_key) {
        *key = ticket->key;
        return LOOKUP_FOUND;
    }
    if (claims)
        return check_claim(a, ticket, &hello->claimed);
    a->ops->called_before_key(ticket);
    return LOOKUP_LATER;
}

static struct codec *answer(void *ctx)
{
    return noise_answer(find_key, ctx);
}

static void admit(void *ctx, struct link *link, struct span frame)
{
    struct acceptor *a = ctx;
    const struct ticket *ticket =
        table_get(&a->tickets, BYTES_OF(noise_hello_of(link_codec(link))->ticket));

    if (a->ops->is_valid(ticket))
        a->ops->admit(ticket, link);
    else /* the host has arrived already, by another address or another attempt */
        link_free(link);
}

static void starved(void *ctx, int errnum)
{
    struct acceptor *a = ctx;

    a->ops->starved(a->ctx, errnum);
}

bool acceptor_open(struct acceptor *a, struct loop *loop, size_t expected, struct error *why)
{
    static const struct authenticator_ops ops = {answer, admit, .starved = starved};
    struct port_range ports = a->config->ports;

    if (a->auth)
        return true;

    int fd = net_listen(NULL, ports.first, ports.last, &a->contact.port);
    if (fd < 0)
        return fail(why, "cannot listen on a port from %u to %u: %s", ports.first,
                    ports.last ? ports.last : UINT16_MAX, explain(errno));
    a->auth =
        authenticator_new_take(loop, fd, expected * (a->contact.addresses.count + 1), &ops, a);
    return true;
}
