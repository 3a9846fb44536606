#include "placement/host_info.h"

void host_info_fini(struct host_info *info)
{
    free(info->interfaces.v);
    addresses_fini(&info->reached);
    addresses_fini(&info->unreached);
    *info = (struct host_info){0};
}

struct host_info host_info_copy(const struct host_info *info)
{
    struct host_info copy = *info;

    copy.interfaces = (struct interfaces){0};
    copy.reached = copy.unreached = (struct addresses){0};
    for (size_t i = 0; i < info->interfaces.count; i++)
        *PUSH(copy.interfaces.v, copy.interfaces.count) = info->interfaces.v[i];
    for (size_t i = 0; i < info->reached.count; i++)
        addresses_add(&copy.reached, &info->reached.v[i]);
    for (size_t i = 0; i < info->unreached.count; i++)
        addresses_add(&copy.unreached, &info->unreached.v[i]);
    return copy;
}

void host_info_encode(const struct host_info *info, struct buf *out)
{
    buf_u32(out, info->cpus);
    for (size_t level = 0; level < LEVEL_COUNT; level++)
        buf_u32(out, info->places[level]);
    buf_u32(out, info->gpus);
    buf_u16(out, info->free_port);
    buf_u32(out, (uint32_t)info->interfaces.count);
    for (size_t i = 0; i < info->interfaces.count; i++) {
        buf_add(out, BYTES_OF(info->interfaces.v[i].name));
        address_encode(&info->interfaces.v[i].address, out);
    }
    address_encode(&info->link, out);
    addresses_encode(&info->reached, out);
    addresses_encode(&info->unreached, out);
}

void host_info_decode(struct host_info *info, struct reader *r)
{
    info->cpus = reader_u32(r);
    for (size_t level = 0; level < LEVEL_COUNT; level++)
        info->places[level] = reader_u32(r);
    info->gpus = reader_u32(r);
    info->free_port = reader_u16(r);
    for (uint32_t left = reader_count(r, 18); left; left--) {
        struct interface *i = PUSH(info->interfaces.v, info->interfaces.count);

        reader_copy(r, i->name, sizeof i->name);
        i->name[sizeof i->name - 1] = '\0';
        i->address = address_decode(r);
    }
    info->link = address_decode(r);
    addresses_decode(&info->reached, r);
    addresses_decode(&info->unreached, r);
    reader_require(r, info->cpus > 0 && info->cpus <= MAX_RANKS);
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
