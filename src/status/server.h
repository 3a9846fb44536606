/* The launcher's side of --status, on the sockets of status/sockets.h. A client sends one question,
 * and reads the answer until the launcher closes the connection. */
#pragma once

#include "link/listener.h"
#include "status/collect.h"
#include "status/sockets.h"

enum {
    WANTS_JSON = 1,
    WANTS_STACKS = 2,
    WANTS_READY = 4,   /* the answer starts with a byte that is 1 if ranks are running, or else 0 */
    WANTS_STARTED = 8, /* with WANTS_READY: the byte is 1 only once every rank has started */
};

/* On the socket this is the byte WANTS and then PROFILE_MS. The released client sends no
 * PROFILE_MS. */
struct status_question {
    uint8_t wants; /* or an enum visit_kind */
    union {
        uint32_t profile_ms; /* how long to sample the ranks; 0 for an ordinary --status */
        uint32_t target;     /* of a visit: see status/visit.h */
    };
};

void status_question_send(int fd, struct status_question question);

struct status_request;
/* Produces the answer to one request. It must call status_reply, at once or later. */
typedef void status_answerer(void *ctx, struct status_request *request, uint8_t wants);

struct status_server {
    struct loop *loop;
    status_answerer *answer;
    void *ctx;
    /* Takes the socket of a visit, whose question has been read. If it is NULL, visits are refused.
     */
    void (*visit_take)(void *ctx, int fd, struct status_question question);
    void *visit_ctx;
    struct listener listener, job_listener;
    size_t clients;
};

void status_server_start(struct status_server *s, struct loop *loop, status_answerer *answer,
                         void *ctx);
/* Also listens on the job's socket, as a launcher does and a joiner does not. */
void status_server_stand_for_job(struct status_server *s);
/* Serves a client that is known to be of our own user. FD is a non-blocking socket. */
void status_server_take(struct status_server *s, int fd);
/* Stops accepting. Clients that are connected are still served, so S must stay allocated. */
void status_server_stop(struct status_server *s);
/* READY says whether ranks are running. TEXT is copied. */
void status_reply(struct status_request *request, bool ready, struct span text);

/* Answers by asking a job's hosts. Its context is the job's struct surveys. */
status_answerer status_answer_by_survey;
