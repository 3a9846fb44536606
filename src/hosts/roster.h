/* The roster: the name and state of each host in a fleet. A host's number is its index here, in the
 * plan and in every message. This module makes no system call. */
#pragma once

#include "base/strv.h"
#include "placement/host_info.h"
#include "placement/hosts.h"

enum host_state {
    HOST_STARTING,
    HOST_UP,
    HOST_DETACHED,       /* its parent in the tree is lost, and it should call the launcher */
    HOST_DETACHED_EARLY, /* detached while it was starting: a login to it may be under way */
    HOST_ABSENT,         /* a place for a host that has yet to join */
    HOST_UNREACHED,
    HOST_LEAVING, /* its daemon was told to stop */
    HOST_LOST,
};

/* A zeroed roster is empty. */
struct roster {
    struct strv names;
    struct host_info *info;        /* by host */
    enum host_state *states;       /* by host */
    size_t starting, up, detached; /* how many hosts are in these states */
    size_t failed;                 /* how many are in any other state */
};

void roster_fini(struct roster *r);
/* Adds the entries of HOSTS that lie past the roster's end, as HOST_STARTING. */
void roster_extend(struct roster *r, const struct hosts *hosts);
void roster_set_state(struct roster *r, uint32_t host, enum host_state state);
void roster_hosts_up(const struct roster *r, struct buf *host_set);

static inline uint32_t roster_size(const struct roster *r)
{
    return (uint32_t)r->names.count;
}

static inline bool host_is_detached(enum host_state state)
{
    return state == HOST_DETACHED || state == HOST_DETACHED_EARLY;
}
