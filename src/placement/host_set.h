/* A set of host numbers, as bytes that can go in a message: ascending ranges, each a u32 first host
 * and a u32 count. */
#pragma once

#include "base/buf.h"
#include "base/reader.h"

/* Adds the COUNT hosts from FIRST. Hosts must be added in ascending order; adding the last host
 * again does nothing. */
void host_set_add(struct buf *set, uint32_t first, uint32_t count);
struct span host_set_only_zero(void);
bool host_set_is_single(struct span set); /* whether it has exactly one host */
bool host_set_is_valid(struct span set);  /* check every set that a peer sent before using it */
bool host_set_has(struct span set, uint32_t host);

struct host_cursor {
    struct reader ranges;
    uint32_t next, end;
    uint32_t from, to;
};

/* A cursor over the members that are at least FROM and less than TO. */
struct host_cursor host_set_between(struct span set, uint32_t from, uint32_t to);
struct host_cursor host_set_all(struct span set);
bool host_set_next(struct host_cursor *at, uint32_t *host);
