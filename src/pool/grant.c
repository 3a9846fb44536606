#include "pool/grant.h"

struct grant grant_of(uint32_t number, uint16_t port, const struct tree_config *tree,
                      const struct slots *slots, const struct portions *portions)
{
    struct grant g = {.number = number,
                      .terms = {.cpus_each = UINT32_MAX,
                                .host_ms = tree->host_ms,
                                .reattach_port = tree->reattach.port},
                      .has_other_hosts = portions->count < slots->usable,
                      .info = xcalloc(portions->count, sizeof *g.info)};
    struct error ignored; /* each name was accepted when it entered the pool */

    for (size_t i = 0; i < portions->count; i++) {
        const struct portion *p = &portions->v[i];

        hosts_add(&g.hosts, &(struct host){.name = slots->names.v[p->host].name, .slots = p->ranks},
                  &ignored);
        g.info[i] = host_info_copy(&slots->v[p->host].info);
        g.info[i].free_port = port;
        g.terms.cpus_each = MIN(g.terms.cpus_each, slots_cpus_each(slots, p->host));
    }
    return g;
}

void grant_encode(const struct grant *g, struct buf *out)
{
    buf_u32(out, g->number);
    buf_u32(out, (uint32_t)g->hosts.count);
    for (size_t i = 0; i < g->hosts.count; i++) {
        buf_text(out, g->hosts.v[i].name);
        buf_u32(out, g->hosts.v[i].slots);
        host_info_encode(&g->info[i], out);
    }
    buf_u32(out, g->terms.cpus_each);
    buf_u32(out, g->terms.host_ms);
    buf_u16(out, g->terms.reattach_port);
    buf_u8(out, g->has_other_hosts);
}

bool grant_decode(struct grant *g, struct span bytes)
{
    struct reader r = reader_of(bytes);
    struct error ignored;

    *g = (struct grant){.number = reader_u32(&r)};

    uint32_t count = reader_count(&r, 8);
    g->info = xcalloc(count, sizeof *g->info);
    for (uint32_t i = 0; i < count && !r.failed; i++) {
        struct host host = {.name = reader_text(&r)};

        host.slots = reader_u32(&r);
        reader_require(&r, hosts_add(&g->hosts, &host, &ignored) && g->hosts.count == i + 1);
        if (g->hosts.count == i + 1)
            host_info_decode(&g->info[i], &r);
        free(host.name);
    }
    g->terms.cpus_each = reader_u32(&r);
    g->terms.host_ms = reader_u32(&r);
    g->terms.reattach_port = reader_u16(&r);
    g->has_other_hosts = reader_u8(&r);
    return reader_done(&r) && count && g->number && g->number <= MAX_JOBS;
}

void grant_fini(struct grant *g)
{
    for (size_t i = 0; i < g->hosts.count; i++)
        host_info_fini(&g->info[i]);
    free(g->info);
    hosts_fini(&g->hosts);
    *g = (struct grant){0};
}
