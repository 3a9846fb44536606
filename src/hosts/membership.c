#include "hosts/membership.h"

#include "placement/host_set.h"
#include "placement/limits.h"

enum { BLAMES_MAX = 3 };

void membership_init(struct membership *m, uint32_t least, uint32_t most)
{
    *m = (struct membership){least, most, xcalloc(most, sizeof *m->active), most};
    for (uint32_t host = 0; host < most; host++)
        m->active[host] = host;
}

void membership_fini(struct membership *m)
{
    free(m->active);
    buf_fini(&m->blames);
}

static bool is_suspect(const struct membership *m, uint32_t host)
{
    return host < m->blames.len && m->blames.ptr[host] >= BLAMES_MAX;
}

void membership_blame(struct membership *m, uint32_t host)
{
    while (host != NO_HOST && m->blames.len <= host)
        buf_u8(&m->blames, 0);
    for (uint32_t each = 0; each < m->blames.len; each++)
        if (!is_suspect(m, each))
            m->blames.ptr[each] = (char)(each == host ? m->blames.ptr[each] + 1 : 0);
}

void membership_clear_blame(struct membership *m, uint32_t host)
{
    if (host < m->blames.len)
        m->blames.ptr[host] = 0;
}

bool membership_has_suspect(const struct membership *m)
{
    for (size_t i = 0; i < m->nactive; i++)
        if (is_suspect(m, m->active[i]))
            return true;
    return false;
}

struct spares {
    uint32_t *v; /* those that are not suspect come first */
    size_t count, next;
};

static struct spares find_spares(const struct membership *m, struct span up, bool *is_up)
{
    bool *is_active = xcalloc(MAX_HOSTS, sizeof *is_active);
    struct spares spares = {0};

    for (size_t i = 0; i < m->nactive; i++)
        is_active[m->active[i]] = true;
    for (int suspects = 0; suspects <= 1; suspects++) {
        struct host_cursor at = host_set_all(up);

        for (uint32_t host; host_set_next(&at, &host);) {
            is_up[host] = true;
            if (!is_active[host] && is_suspect(m, host) == suspects)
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

void membership_choose(struct membership *m, struct span up,
                       void (*tell)(void *ctx, struct replacement r), void *ctx)
{
    bool *is_up = xcalloc(MAX_HOSTS, sizeof *is_up);
    struct spares spares = find_spares(m, up, is_up);
    size_t kept = 0;

    for (size_t i = 0; i < m->nactive; i++) {
        uint32_t host = m->active[i];

        if (!is_up[host]) {
            tell(ctx, (struct replacement){host, next_spare(&spares)});
            host = next_spare(&spares);
            spares.next += host != NO_HOST;
        }
        if (host != NO_HOST)
            m->active[kept++] = host;
    }
    for (m->nactive = kept; m->nactive < m->most && next_spare(&spares) != NO_HOST; spares.next++)
        m->active[m->nactive++] = next_spare(&spares);

    /* A fault of the program's looks the same, so a suspect is set aside only for a better host. */
    for (size_t i = 0; i < m->nactive; i++) {
        uint32_t spare = next_spare(&spares);

        if (spare == NO_HOST || is_suspect(m, spare) || !is_suspect(m, m->active[i]))
            continue;
        tell(ctx, (struct replacement){m->active[i], spare, .set_aside = true});
        m->active[i] = spare;
        spares.next++;
    }
    free(spares.v);
    free(is_up);
}
