#include "boot/agent/accept.h"

#include <errno.h>

#include "link/net.h"

enum { MAX_ADDRESSES = 32 };

static void offer_addresses(struct reception *r, const struct interfaces *all)
{
    const struct tree_config *config = r->config;
    struct addresses *offered = &r->contact.addresses;

    for (size_t i = 0; i < all->count && offered->count < MAX_ADDRESSES; i++)
        if ((!config->net_include || interface_matches(&all->v[i], config->net_include)) &&
            (!config->net_exclude || !interface_matches(&all->v[i], config->net_exclude)))
            addresses_add(offered, &all->v[i].address);
    if (offered->count == 0)
        addresses_add(offered, &address_loopback);
}

void reception_init(struct reception *r, const struct tree_config *config,
                    const struct interfaces *interfaces, const struct reception_ops *ops, void *ctx)
{
    struct error unusable;

    *r = (struct reception){.config = config, .ops = ops, .ctx = ctx};
    key_pair_generate(&r->pair);
    r->has_shared = key_load(config->key_path, &r->shared, &unusable);
    r->contact.parent_key = r->pair.public;
    r->contact.for_step = config->agent_kind == AGENT_SLURM;
    if (r->has_shared)
        r->contact.key_path = xstrdup(config->key_path ? config->key_path : CONTACT_SECRET);
    random_fill(r->contact.hello.job, sizeof r->contact.hello.job);
    offer_addresses(r, interfaces);
}

void reception_fini(struct reception *r)
{
    authenticator_free(r->auth);
    table_fini(&r->tickets, free);
    contact_fini(&r->contact);
    key_wipe(&r->pair.secret);
    key_wipe(&r->shared);
}

void reception_issue(struct reception *r, const char *name, struct attempt *attempt,
                     struct guest *guest)
{
    struct ticket *ticket = NEW(struct ticket);
    uint64_t number = r->contact.hello.ticket;

    if (r->contact.for_step)
        number = contact_ticket_for(number, name);
    *ticket = (struct ticket){attempt, guest, .has_key = false};
    table_put(&r->tickets, BYTES_OF(number), ticket);
}

bool reception_hear_key(struct reception *r, const struct attempt *attempt, struct span line)
{
    struct ticket *ticket = NULL;
    struct key theirs;
    uint64_t number;

    if (span_number(span_word(&line), UINT64_MAX, &number))
        ticket = table_get(&r->tickets, BYTES_OF(number));
    if (!ticket || ticket->attempt != attempt || ticket->has_key ||
        !hex_decode(span_word(&line), &theirs, sizeof theirs))
        return false;
    ticket->has_key = key_agree(&r->pair, &theirs, &ticket->key);
    authenticator_poke(r->auth);
    return true;
}

static enum noise_lookup find_key(void *ctx, const struct noise_hello *hello, struct key *key)
{
    struct reception *r = ctx;
    const struct ticket *ticket = table_get(&r->tickets, BYTES_OF(hello->ticket));

    if (!ticket || !r->ops->is_valid(ticket) ||
        !span_equal(BYTES_OF(hello->job), BYTES_OF(r->contact.hello.job)))
        return LOOKUP_UNKNOWN;
    if (hello->mode == MODE_AGENT_KEYED && r->has_shared) {
        *key = r->shared;
        return LOOKUP_FOUND;
    }
    if (hello->mode != MODE_AGENT)
        return LOOKUP_UNKNOWN;
    if (ticket->has_key) {
        *key = ticket->key;
        return LOOKUP_FOUND;
    }
    r->ops->outran_key(ticket);
    return LOOKUP_LATER;
}

static struct codec *answer(void *ctx)
{
    return noise_answer(find_key, ctx);
}

static void admit(void *ctx, struct link *link, struct span frame)
{
    struct reception *r = ctx;
    const struct ticket *ticket =
        table_get(&r->tickets, BYTES_OF(noise_hello_of(link_codec(link))->ticket));

    if (r->ops->is_valid(ticket))
        r->ops->admit(ticket, link);
    else /* another address, or another attempt, was first */
        link_free(link);
}

static void starved(void *ctx, int errnum)
{
    struct reception *r = ctx;

    r->ops->starved(r->ctx, errnum);
}

bool reception_open(struct reception *r, struct loop *loop, size_t expected, struct error *why)
{
    static const struct authenticator_ops ops = {answer, admit, .starved = starved};
    struct port_range ports = r->config->ports;

    if (r->auth)
        return true;

    int fd = net_listen(NULL, ports.first, ports.last, &r->contact.port);
    if (fd < 0)
        return fail(why, "cannot listen on a port from %u to %u: %s", ports.first,
                    ports.last ? ports.last : UINT16_MAX, explain(errno));
    r->auth =
        authenticator_new_take(loop, fd, expected * (r->contact.addresses.count + 1), &ops, r);
    return true;
}
