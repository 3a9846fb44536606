/* The launcher's side of --status. It listens on an abstract Unix socket, which leaves no file
 * behind, and serves only its own user. A client sends one question, and reads the answer until the
 * launcher closes the connection. */
#pragma once

#include <sys/un.h>

#include "link/listener.h"
#include "status/collect.h"

enum {
    WANTS_JSON = 1,
    WANTS_STACKS = 2,
    WANTS_READY = 4, /* the answer starts with a byte that is 1 if ranks are running, or else 0 */
};

/* On the socket this is the byte WANTS and then PROFILE_MS. The released client sends no
 * PROFILE_MS. */
struct status_question {
    uint8_t wants;
    uint32_t profile_ms; /* how long to sample the ranks; 0 for an ordinary --status */
};

void status_question_send(int fd, struct status_question question);

struct status_request;
/* Produces the answer to one request. It must call status_reply, at once or later. */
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
/* Stops accepting. Clients that are connected are still served, so S must stay allocated. */
void status_server_stop(struct status_server *s);
/* READY says whether ranks are running. TEXT is copied. */
void status_reply(struct status_request *request, bool ready, struct span text);

/* Answers by asking a job's hosts. Its context is the job's struct surveys. */
status_answerer status_answer_by_survey;

socklen_t status_socket_name(struct sockaddr_un *name, uint32_t pid);
bool status_peer_is_us(int fd); /* whether the process at the other end has our user id */
