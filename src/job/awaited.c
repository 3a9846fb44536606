#include "job/awaited.h"

#include "placement/host_set.h"

void awaited_fini(struct awaited *a)
{
    buf_fini(&a->owed);
    a->hosts = 0;
}

void awaited_add(struct awaited *a, uint32_t host, uint8_t messages)
{
    while (a->owed.len <= host)
        buf_u8(&a->owed, 0);
    a->hosts += !a->owed.ptr[host];
    a->owed.ptr[host] = (char)messages;
}

void awaited_add_all(struct awaited *a, struct span hosts, uint8_t messages)
{
    struct host_cursor at = host_set_all(hosts);

    for (uint32_t host; host_set_next(&at, &host);)
        awaited_add(a, host, messages);
}

bool awaited_has(const struct awaited *a, uint32_t host)
{
    return host < a->owed.len && a->owed.ptr[host];
}

void awaited_take(struct awaited *a, uint32_t host)
{
    if (awaited_has(a, host) && --a->owed.ptr[host] == 0)
        a->hosts--;
}

void awaited_drop(struct awaited *a, struct span hosts)
{
    struct host_cursor at = host_set_all(hosts);

    for (uint32_t host; host_set_next(&at, &host);)
        while (awaited_has(a, host))
            awaited_take(a, host);
}
