#include "pool/demand.h"

void demand_fini(struct demand *d)
{
    hosts_fini(&d->hosts);
}

void demand_encode(const struct demand *d, struct buf *out)
{
    buf_u32(out, d->ranks);
    buf_u32(out, d->per_place);
    buf_u8(out, d->place);
    buf_u8(out, d->unit);
    buf_u32(out, d->width);
    buf_u32(out, d->gpus);
    buf_u8(out, d->gpu_sharers);
    buf_u8(out, d->spread);
    buf_u8(out, d->oversubscribe);
    buf_u8(out, d->exact);
    buf_u32(out, (uint32_t)d->hosts.count);
    for (size_t i = 0; i < d->hosts.count; i++) {
        buf_text(out, d->hosts.v[i].name);
        buf_u32(out, d->hosts.v[i].slots);
    }
}

void demand_decode(struct demand *d, struct reader *r)
{
    struct error ignored;

    *d = (struct demand){0};
    d->ranks = reader_u32(r);
    d->per_place = reader_u32(r);
    d->place = reader_u8(r);
    d->unit = reader_u8(r);
    d->width = reader_u32(r);
    d->gpus = reader_u32(r);
    d->gpu_sharers = reader_u8(r);
    d->spread = reader_u8(r);
    d->oversubscribe = reader_u8(r);
    d->exact = reader_u8(r);
    for (uint32_t left = reader_count(r, 8); left && !r->failed; left--) {
        struct host host = {.name = reader_text(r)};

        host.slots = reader_u32(r);
        reader_require(r, host.slots <= MAX_RANKS && hosts_add(&d->hosts, &host, &ignored));
        free(host.name);
    }
    reader_require(r, d->place < LEVEL_COUNT && d->unit <= WHOLE_HOST &&
                          (d->hosts.count || !d->exact));
}
