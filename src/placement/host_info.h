/* What a daemon reports of its host once it is up. */
#pragma once

#include "base/address.h"
#include "placement/binding.h"

struct interface {
    char name[16];
    struct address address;
};

/* The interfaces that are up, with one entry for each address. Loopback and link-local addresses
 * are left out. */
struct interfaces {
    struct interface *v;
    size_t count;
};

struct host_info {
    uint32_t cpus; /* usable cores, or hardware threads where those were asked for */
    /* Objects of each level; zeros unless the launcher asked for them. */
    uint32_t places[LEVEL_COUNT];
    uint32_t gpus; /* counted only in a pool, and otherwise 0 */
    uint16_t free_port;
    struct interfaces interfaces;
    struct address link; /* this host's address on the link to its parent, if that is TCP */
    /* The parent's addresses that this host could, and could not, connect to. */
    struct addresses reached, unreached;
};

void host_info_fini(struct host_info *info);
struct host_info host_info_copy(const struct host_info *info);
void host_info_encode(const struct host_info *info, struct buf *out);
void host_info_decode(struct host_info *info, struct reader *r);

/* Whether a list such as "eth0,10.1.0.0/16" names this interface. */
bool interface_matches(const struct interface *i, const char *list);
