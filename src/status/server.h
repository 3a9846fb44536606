/* A launcher answers --status for its own user, on an abstract socket, which leaves no file. */
#pragma once

#include <sys/un.h>

#include "launcher/run.h"

struct status_desk {
    struct watch listener;
    struct run *const *run; /* where the current attempt is kept */
    size_t askers;
};

void status_desk_open(struct status_desk *desk, struct loop *loop, struct run *const *run);

/* An asker sends one byte of these, and reads the answer to the end. */
enum { WANTS_JSON = 1, WANTS_STACKS = 2 };
socklen_t status_socket_name(struct sockaddr_un *name, uint32_t pid);
bool status_peer_is_us(int fd);
