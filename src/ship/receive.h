/* Writes shipped files into the job's directory. */
#pragma once

#include <sodium.h>

#include "daemon/host.h"

/* All zeros, but for HOST, is ready for use. */
struct unpacker {
    struct local_host *host;
    crypto_onetimeauth_state tag;
    uint64_t total;
    int directory, list, file;
    bool has_file, failed;
};

/* Takes one MSG_SHIP, and answers the last with MSG_SHIPPED. False if it is malformed. */
bool unpack(struct unpacker *u, struct reader *message);

/* Whether a path stays below the directory that it is opened in, given that that has no links. */
bool unpack_path_is_safe(struct span path);
