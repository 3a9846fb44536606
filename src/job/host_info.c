#include "job/host_info.h"

void host_info_fini(struct host_info *f)
{
    free(f->interfaces.v);
    addresses_fini(&f->reached);
    addresses_fini(&f->unreached);
    *f = (struct host_info){0};
}

void host_info_encode(const struct host_info *f, struct buf *out)
{
    buf_u32(out, f->cpus);
    for (size_t level = 0; level < LEVEL_COUNT; level++)
        buf_u32(out, f->places[level]);
    buf_u32(out, f->gpus);
    buf_u16(out, f->free_port);
    buf_u32(out, (uint32_t)f->interfaces.count);
    for (size_t i = 0; i < f->interfaces.count; i++) {
        buf_add(out, BYTES_OF(f->interfaces.v[i].name));
        address_encode(&f->interfaces.v[i].address, out);
    }
    address_encode(&f->link, out);
    addresses_encode(&f->reached, out);
    addresses_encode(&f->unreached, out);
}

void host_info_decode(struct host_info *f, struct reader *r)
{
    f->cpus = reader_u32(r);
    for (size_t level = 0; level < LEVEL_COUNT; level++)
        f->places[level] = reader_u32(r);
    f->gpus = reader_u32(r);
    f->free_port = reader_u16(r);
    for (uint32_t left = reader_count(r, 18); left; left--) {
        struct interface *i = PUSH(f->interfaces.v, f->interfaces.count);

        reader_copy(r, i->name, sizeof i->name);
        i->name[sizeof i->name - 1] = '\0';
        i->address = address_decode(r);
    }
    f->link = address_decode(r);
    addresses_decode(&f->reached, r);
    addresses_decode(&f->unreached, r);
    reader_require(r, f->cpus > 0 && f->cpus <= MAX_RANKS);
}

bool interface_matches(const struct interface *i, const char *list)
{
    for (struct span rest = span_of(list); rest.len;) {
        struct span item = span_trim(span_cut(&rest, ','));
        struct address network;

        if (address_parse(item, &network) ? address_within(&i->address, &network)
                                          : span_is(item, i->name))
            return true;
    }
    return false;
}
