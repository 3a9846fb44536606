/* A launcher answers --status for its own user, on an abstract socket, which leaves no file. */
#pragma once

#include <sys/un.h>

#include "link/listener.h"
#include "status/collect.h"

struct status_server {
    struct loop *loop;
    struct listener listener;
    struct surveys *surveys;
    size_t clients;
};

void status_server_start(struct status_server *s, struct loop *loop, struct surveys *surveys);

/* A client sends one byte of these, and reads the answer to the end. */
enum { WANTS_JSON = 1, WANTS_STACKS = 2 };
socklen_t status_socket_name(struct sockaddr_un *name, uint32_t pid);
bool status_peer_is_us(int fd);
