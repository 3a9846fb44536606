#include "hosts/roster.h"

#include "placement/host_set.h"

void roster_fini(struct roster *r)
{
    for (uint32_t host = 0; host < roster_size(r); host++)
        host_info_fini(&r->info[host]);
    free(r->info);
    free(r->states);
    strv_fini(&r->names);
}

void roster_extend(struct roster *r, const struct hosts *hosts)
{
    r->info = xrealloc(r->info, hosts->count * sizeof *r->info);
    r->states = xrealloc(r->states, hosts->count * sizeof *r->states);
    for (uint32_t host = roster_size(r); host < hosts->count; host++) {
        strv_add(&r->names, hosts->v[host].name);
        r->info[host] = (struct host_info){0};
        r->states[host] = HOST_STARTING;
        r->starting++;
    }
}

static size_t *count_of(struct roster *r, enum host_state state)
{
    return state == HOST_STARTING    ? &r->starting
           : state == HOST_UP        ? &r->up
           : host_is_detached(state) ? &r->detached
                                     : &r->failed;
}

void roster_set_state(struct roster *r, uint32_t host, enum host_state state)
{
    --*count_of(r, r->states[host]);
    ++*count_of(r, state);
    r->states[host] = state;
}

void roster_hosts_up(const struct roster *r, struct buf *host_set)
{
    for (uint32_t host = 0; host < roster_size(r); host++)
        host_set_add(host_set, host, r->states[host] == HOST_UP);
}
