/* A launcher answers --status for its own user, on an abstract socket, which leaves no file. */
#pragma once

#include <sys/un.h>

#include "link/listener.h"
#include "status/collect.h"

/* A client sends one byte of these, and reads the answer to the end. WANTS_READY puts a byte before
 * the answer, which is 1 if ranks are running. */
enum { WANTS_JSON = 1, WANTS_STACKS = 2, WANTS_READY = 4 };

struct status_request;
/* Must call status_reply, now or later. */
typedef void status_answerer(void *ctx, struct status_request *request, uint8_t wants);

struct status_server {
    struct loop *loop;
    status_answerer *answer;
    void *ctx;
    struct listener listener;
    size_t clients;
};

void status_server_start(struct status_server *s, struct loop *loop, status_answerer *answer,
                         void *ctx);
void status_server_stop(struct status_server *s); /* S must outlast the clients that it has */
void status_reply(struct status_request *request, bool ready, struct span text);

/* The answerer for a job, whose surveys are its context. */
status_answerer status_answer_by_survey;

socklen_t status_socket_name(struct sockaddr_un *name, uint32_t pid);
bool status_peer_is_us(int fd);
