/* The host that a daemon runs on: what all its parts work with. */
#pragma once

#include "daemon/tmpdir.h"
#include "overlay/relay.h"

struct local_host {
    struct loop *loop;
    struct relay relay;
    struct scratch *scratch;
    struct tree_config setup;
    struct job_config job;
    uint32_t number;
    const char *name;
    struct host_info facts;
    struct strv env; /* this process's own */
    /* On a host that joined: its own command line; NULL elsewhere. */
    const struct apps *own_apps;
    char *cargo; /* the directory of the shipped files, or NULL */
};
