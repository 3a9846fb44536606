#include "pool/grant.h"

void grant_encode(uint32_t number, uint16_t port, const struct tree_config *tree,
                  const struct slots *slots, const struct portions *portions, struct buf *out)
{
    uint32_t cpus_each = UINT32_MAX;

    buf_u32(out, number);
    buf_u32(out, (uint32_t)portions->count);
    for (const struct portion *p = portions->v; p < portions->v + portions->count; p++) {
        struct host_info info = slots->v[p->host].info;

        info.free_port = port;
        buf_text(out, slots->names.v[p->host].name);
        buf_u32(out, p->ranks);
        host_info_encode(&info, out);
        cpus_each = MIN(cpus_each, slots_cpus_each(slots, p->host));
    }
    buf_u32(out, cpus_each);
    buf_u32(out, tree->host_ms);
    buf_u16(out, tree->reattach.port);
    buf_u8(out, portions->count < slots->usable);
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
    g->cpus_each = reader_u32(&r);
    g->host_ms = reader_u32(&r);
    g->reattach_port = reader_u16(&r);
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
