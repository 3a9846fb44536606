#pragma once

#include <stdint.h>

enum {
    MAX_HOSTS = 65536,
    MAX_RANKS = 4194304,
    MAX_LOCAL_RANKS = 65535, /* of a world on one host: PMIx numbers them with 16 bits */
    MAX_HOST_NAME = 320,     /* a domain name, with user@ before it */
    MAX_WORLDS = 32000,      /* of one job, at once */
    MAX_CPUS = 8192,         /* of a host */
    MAX_SIGNAL = 64,
};

#define NO_HOST UINT32_MAX
#define NO_RANK UINT32_MAX
