/* The largest numbers of hosts, ranks and worlds that muster supports. */
#pragma once

#include <stdint.h>

enum {
    MAX_HOSTS = 65536,
    MAX_RANKS = 4194304,
    MAX_LOCAL_RANKS = 65535, /* ranks of one world on one host: PMIx numbers them with 16 bits */
    MAX_HOST_NAME = 320,     /* a domain name, with user@ before it */
    MAX_WORLDS = 32000,      /* worlds that one job can have at once */
    MAX_CPUS = 8192,         /* CPUs in one host */
    MAX_SIGNAL = 64,
};

#define NO_HOST UINT32_MAX
#define NO_RANK UINT32_MAX
