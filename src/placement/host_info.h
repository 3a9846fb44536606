/* What a daemon reports of its host once it is up. */
#pragma once

#include "base/address.h"
#include "placement/binding.h"

struct interface {
    char name[16];
    struct address address;
};

/* Those that are up, once for each address, without loopback and link-local ones. */
struct interfaces {
    struct interface *v;
    size_t count;
};

struct host_info {
    uint32_t cpus;                /* usable cores, or hardware threads where those were asked for */
    uint32_t places[LEVEL_COUNT]; /* zeros, unless the tree was asked to count them */
    uint32_t gpus;                /* 0 except in a pool */
    uint16_t free_port;
    struct interfaces interfaces;
    struct address link;                 /* this end of the link up, if that is TCP */
    struct addresses reached, unreached; /* its parent's addresses */
};

void host_info_fini(struct host_info *info);
void host_info_encode(const struct host_info *info, struct buf *out);
void host_info_decode(struct host_info *info, struct reader *r);

/* Whether a list such as "eth0,10.1.0.0/16" names this interface. */
bool interface_matches(const struct interface *i, const char *list);
