#include "status/server.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "status/print.h"

enum { CLIENTS_MAX = 16, CLIENT_PATIENCE_MS = 10000 };

struct status_request {
    struct status_server *server;
    struct watch watch;
    struct timer deadline;
    struct status_question question;
    struct buf answer;
};

socklen_t status_socket_name(struct sockaddr_un *name, uint32_t pid)
{
    *name = (struct sockaddr_un){.sun_family = AF_UNIX};

    int length =
        snprintf(name->sun_path + 1, sizeof name->sun_path - 1, "muster/%u/%u", geteuid(), pid);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

bool status_peer_is_us(int fd)
{
    struct ucred peer;

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid == geteuid();
}

void status_question_send(int fd, struct status_question question)
{
    struct buf bytes = {0};

    buf_u8(&bytes, question.wants);
    buf_u32(&bytes, question.profile_ms);
    send(fd, bytes.ptr, bytes.len, MSG_NOSIGNAL);
    buf_fini(&bytes);
}

/* The question was sent by one write to a Unix socket, so it arrives whole. */
static bool read_question(int fd, struct status_question *question)
{
    char bytes[5];
    ssize_t size = read(fd, bytes, sizeof bytes);
    struct reader r = reader_of((struct span){bytes, (size_t)MAX(size, 0)});

    question->wants = reader_u8(&r);
    question->profile_ms = reader_u32(&r);
    return size > 0;
}

static void client_free(void *ctx)
{
    struct status_request *c = ctx;

    c->server->clients--;
    watch_close(&c->watch);
    timer_stop(&c->deadline);
    buf_fini(&c->answer);
    free(c);
}

void status_reply(struct status_request *request, bool ready, struct span text)
{
    struct status_request *c = request;

    if (c->question.wants & WANTS_READY)
        buf_u8(&c->answer, ready);
    buf_add(&c->answer, text);
    watch_set(&c->watch, POLLOUT);
    timer_start(&c->deadline, c->watch.loop, CLIENT_PATIENCE_MS, client_free, c);
}

static void surveyed(void *ctx, const struct survey *survey)
{
    struct status_request *c = ctx;
    struct buf text = {0};

    (c->question.wants & WANTS_JSON ? diagnosis_json : diagnosis_text)(survey, &text);
    status_reply(c, survey->job.running, buf_span(&text));
    buf_fini(&text);
}

void status_answer_by_survey(void *ctx, struct status_request *request, uint8_t wants)
{
    if (request->question.profile_ms)
        survey_start_profile(ctx, request->question.profile_ms, surveyed, request);
    else
        survey_start(ctx, wants & WANTS_STACKS, surveyed, request);
}

static void ready(void *ctx)
{
    struct status_request *c = ctx;

    if (c->answer.len) {
        if ((buf_write(&c->answer, c->watch.fd) < 0 && errno != EAGAIN) || c->answer.len == 0)
            client_free(c);
    } else if (read_question(c->watch.fd, &c->question)) {
        watch_set(&c->watch, 0);
        timer_stop(&c->deadline);
        c->server->answer(c->server->ctx, c, c->question.wants);
    } else {
        client_free(c);
    }
}

static void accepted(void *ctx, int fd)
{
    struct status_server *s = ctx;

    if (!status_peer_is_us(fd) || s->clients == CLIENTS_MAX) {
        close(fd);
        return;
    }

    struct status_request *c = NEW(struct status_request);
    c->server = s;
    s->clients++;
    watch_take(&c->watch, s->loop, fd, POLLIN, ready, c);
    timer_start(&c->deadline, s->loop, CLIENT_PATIENCE_MS, client_free, c);
}

void status_server_start(struct status_server *s, struct loop *loop, status_answerer *answer,
                         void *ctx)
{
    static const struct listener_ops ops = {.accepted = accepted};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct sockaddr_un name;
    socklen_t size = status_socket_name(&name, (uint32_t)getpid());

    *s = (struct status_server){.loop = loop, .answer = answer, .ctx = ctx};
    if (fd >= 0 && bind(fd, (struct sockaddr *)&name, size) == 0 && listen(fd, CLIENTS_MAX) == 0)
        listener_start_take(&s->listener, loop, fd, &ops, s);
    else if (fd >= 0)
        close(fd);
}

void status_server_stop(struct status_server *s)
{
    listener_stop(&s->listener);
}
