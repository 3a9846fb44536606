#include "pmi/kvs.h"

#include <endian.h>
#include <string.h>

#define DEAD_KEY SPAN("PMI_dead_processes")

enum { DEAD_LIST_MAX = 673 }; /* characters; a longer value crashes MPICH 4.0 */

void kvs_add_world(struct pmi_world *w)
{
    const struct world *plan = w->plan;

    value_set(&w->values, DEAD_KEY, NO_BYTES);
    if (plan->mapping[0])
        value_set(&w->values, SPAN("PMI_process_mapping"), span_of(plan->mapping));
    for (size_t i = 0; i < plan->preput.count; i += 2)
        value_set(&w->values, span_of(plan->preput.v[i]), span_of(plan->preput.v[i + 1]));
}

/* The list names each rank, since MPICH cannot read ranges. */
void kvs_add_dead(struct pmi_world *w, uint32_t first, uint32_t count)
{
    struct buf list = {0};
    struct span so_far;

    value_get(&w->values, DEAD_KEY, &so_far);
    buf_add(&list, so_far);
    for (uint32_t rank = first; rank < first + count; rank++) {
        size_t fits = list.len;

        buf_printf(&list, "%s%u", list.len ? "," : "", rank);
        if (list.len > DEAD_LIST_MAX) {
            list.len = fits;
            break;
        }
    }
    value_set(&w->values, DEAD_KEY, buf_span(&list));
    buf_fini(&list);
}

static void set_number(uint8_t bytes[4], uint32_t number)
{
    number = htobe32(number);
    memcpy(bytes, &number, sizeof number);
}

struct rank_key kvs_record_key(uint32_t rank)
{
    struct rank_key key = {0};

    set_number(key.rank, rank);
    return key;
}

struct rank_key kvs_group_key(uint32_t rank, uint32_t serial)
{
    struct rank_key key = kvs_record_key(rank);

    key.is_group_info = true;
    set_number(key.serial, serial);
    return key;
}

static void take_entry(struct pmi_world *w, struct span key, struct span value, uint32_t serial)
{
    struct rank_key own;

    if (key.len == sizeof own && key.ptr[0] == 0) {
        memcpy(&own, key.ptr, sizeof own);
        if (own.is_group_info)
            set_number(own.serial, serial);
        else
            w->has_records = true;
        key = BYTES_OF(own);
    }
    value_set(&w->values, key, value);
}

void kvs_add_entry(struct buf *entries, uint32_t world, struct span key, struct span value)
{
    buf_u32(entries, world);
    buf_bytes(entries, key);
    buf_bytes(entries, value);
}

bool kvs_take_entries(struct pmi *pmi, struct span entries, uint32_t serial)
{
    struct reader r = reader_of(entries);
    struct pmi_world *w = NULL;

    while (reader_more(&r)) {
        uint32_t world = reader_u32(&r);
        struct span key = reader_bytes(&r), value = reader_bytes(&r);

        if (!w || w->plan->id != world)
            w = store_world(pmi, world);
        if (w && !r.failed)
            take_entry(w, key, value, serial);
    }
    return !r.failed;
}

bool kvs_put(struct pmi_client *c, struct span key, struct span value, struct error *err)
{
    struct pmi_rank *r = c->rank;

    if (!store_charge(r, key.len + value.len, err))
        return false;
    if (c->pmi->ops->put)
        c->pmi->ops->put(c->pmi->ctx, r->world->plan->id, value);
    value_set(&r->world->values, key, value);
    kvs_add_entry(&r->puts, r->world->plan->id, key, value);
    return true;
}

bool kvs_get(const struct pmi_world *w, struct span key, struct span *value)
{
    return value_get(&w->values, key, value);
}

static struct pmi_event put_on_host(const struct pmi_client *c, struct span key)
{
    return (struct pmi_event){EVENT_HOST_VALUE, c->rank->world->plan->id, key};
}

bool kvs_put_on_host(struct pmi_client *c, struct span key, struct span value, struct error *err)
{
    if (!store_charge(c->rank, key.len + value.len, err))
        return false;
    value_set(&c->rank->world->host_values, key, value);
    pending_resume(c->pmi, put_on_host(c, key), value);
    return true;
}

bool kvs_get_on_host(const struct pmi_world *w, struct span key, struct span *value)
{
    return value_get(&w->host_values, key, value);
}

bool kvs_await_on_host(struct pmi_client *c, struct span key, resume_fn *resume, struct span note,
                       struct error *err)
{
    return pending_add(c, put_on_host(c, key), resume, note, err);
}
