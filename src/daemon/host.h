/* What all the parts of a daemon work with. */
#pragma once

#include "daemon/relay.h"
#include "daemon/scratch.h"

struct local_host {
    struct loop *loop;
    struct relay relay;
    struct scratch *scratch;
    struct setup setup;
    uint32_t number;
    const char *name;
    struct host_facts facts;
    struct strv env; /* this process's own */
    /* On a host that joined: its own command line; NULL elsewhere. */
    const struct apps *own_apps;
    char *cargo; /* the directory of the shipped files, or NULL */
};
