/* The host that a daemon runs on: what all its parts work with. */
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

void host_list_interfaces(struct interfaces *interfaces);
/* The cores that this process may use, or with THREADS the hardware threads, within its quota. */
void host_count_cpus(struct host_facts *facts, bool threads);
