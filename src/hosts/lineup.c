#include "hosts/lineup.h"

#include "placement/host_set.h"
#include "placement/limits.h"

enum { BLAMES_MAX = 3 };

void lineup_init(struct lineup *l, uint32_t most)
{
    *l = (struct lineup){.most = most, .active = xcalloc(most, sizeof *l->active), .nactive = most};
    for (uint32_t host = 0; host < most; host++)
        l->active[host] = host;
}

void lineup_fini(struct lineup *l)
{
    free(l->active);
    buf_fini(&l->blames);
}

static bool is_suspect(const struct lineup *l, uint32_t host)
{
    return host < l->blames.len && l->blames.ptr[host] >= BLAMES_MAX;
}

void lineup_blame(struct lineup *l, uint32_t host)
{
    while (host != NO_HOST && l->blames.len <= host)
        buf_u8(&l->blames, 0);
    for (uint32_t each = 0; each < l->blames.len; each++)
        if (!is_suspect(l, each))
            l->blames.ptr[each] = (char)(each == host ? l->blames.ptr[each] + 1 : 0);
}

void lineup_clear_blame(struct lineup *l, uint32_t host)
{
    if (host < l->blames.len)
        l->blames.ptr[host] = 0;
}

bool lineup_has_suspect(const struct lineup *l)
{
    for (size_t i = 0; i < l->nactive; i++)
        if (is_suspect(l, l->active[i]))
            return true;
    return false;
}

struct spares {
    uint32_t *v; /* those that are not suspect come first */
    size_t count, next;
};

static struct spares find_spares(const struct lineup *l, struct span up, bool *is_up)
{
    bool *is_active = xcalloc(MAX_HOSTS, sizeof *is_active);
    struct spares spares = {0};

    for (size_t i = 0; i < l->nactive; i++)
        is_active[l->active[i]] = true;
    for (int suspects = 0; suspects <= 1; suspects++) {
        struct host_cursor at = host_set_all(up);

        for (uint32_t host; host_set_next(&at, &host);) {
            is_up[host] = true;
            if (!is_active[host] && is_suspect(l, host) == suspects)
                *PUSH(spares.v, spares.count) = host;
        }
    }
    free(is_active);
    return spares;
}

static uint32_t next_spare(const struct spares *s)
{
    return s->next < s->count ? s->v[s->next] : NO_HOST;
}

void lineup_choose(struct lineup *l, struct span up, void (*tell)(void *ctx, struct replacement r),
                   void *ctx)
{
    bool *is_up = xcalloc(MAX_HOSTS, sizeof *is_up);
    struct spares spares = find_spares(l, up, is_up);
    size_t kept = 0;

    for (size_t i = 0; i < l->nactive; i++) {
        uint32_t host = l->active[i];

        if (!is_up[host]) {
            tell(ctx, (struct replacement){.old = host, .new = next_spare(&spares)});
            host = next_spare(&spares);
            spares.next += host != NO_HOST;
        }
        if (host != NO_HOST)
            l->active[kept++] = host;
    }
    for (l->nactive = kept; l->nactive < l->most && next_spare(&spares) != NO_HOST; spares.next++)
        l->active[l->nactive++] = next_spare(&spares);

    /* A bug in the program can make any host a suspect, so a suspect is set aside only if a spare
     * with a clean record can take its place. */
    for (size_t i = 0; i < l->nactive; i++) {
        uint32_t spare = next_spare(&spares);

        if (spare == NO_HOST || is_suspect(l, spare) || !is_suspect(l, l->active[i]))
            continue;
        tell(ctx, (struct replacement){.old = l->active[i], .new = spare, .set_aside = true});
        l->active[i] = spare;
        spares.next++;
    }
    free(spares.v);
    free(is_up);
}
