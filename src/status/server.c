#include "status/server.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "status/print.h"
#include "status/visit.h"

enum { CLIENTS_MAX = 128, CLIENT_PATIENCE_MS = 10000 };

struct status_request {
    struct status_server *server;
    struct watch watch;
    struct timer deadline;
    struct status_question question;
    struct buf answer;
};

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
    const struct world_record *first = rank_table_first(((struct surveys *)ctx)->table);

    if (wants & WANTS_STARTED)
        status_reply(request, first && first->started == first->plan->size, NO_BYTES);
    else if (request->question.profile_ms)
        survey_start_profile(ctx, request->question.profile_ms, surveyed, request);
    else
        survey_start(ctx, wants & WANTS_STACKS, surveyed, request);
}

static void begin_visit(struct status_request *c)
{
    const struct status_server *s = c->server;
    int fd = watch_release(&c->watch);
    struct error why;

    if (s->visit_take) {
        s->visit_take(s->visit_ctx, fd, c->question);
    } else {
        fail(&why, "this host has no place in the job at present");
        visit_refuse_take(fd, &why);
    }
    client_free(c);
}

static void ready(void *ctx)
{
    struct status_request *c = ctx;

    if (c->answer.len) {
        if ((buf_write(&c->answer, c->watch.fd) < 0 && errno != EAGAIN) || c->answer.len == 0)
            client_free(c);
    } else if (!read_question(c->watch.fd, &c->question)) {
        client_free(c);
    } else if (c->question.wants >= VISIT_VIEW) {
        begin_visit(c);
    } else {
        watch_set(&c->watch, 0);
        timer_stop(&c->deadline);
        c->server->answer(c->server->ctx, c, c->question.wants);
    }
}

void status_server_take(struct status_server *s, int fd)
{
    if (s->clients == CLIENTS_MAX) {
        close(fd);
        return;
    }

    struct status_request *c = NEW(struct status_request);
    c->server = s;
    s->clients++;
    watch_take(&c->watch, s->loop, fd, POLLIN, ready, c);
    timer_start(&c->deadline, s->loop, CLIENT_PATIENCE_MS, client_free, c);
}

static void accepted(void *ctx, int fd)
{
    if (status_peer_is_us(fd))
        status_server_take(ctx, fd);
    else
        close(fd);
}

static void listen_take(struct status_server *s, struct listener *listener, int fd)
{
    static const struct listener_ops ops = {.accepted = accepted};

    if (fd >= 0)
        listener_start_take(listener, s->loop, fd, &ops, s);
}

void status_server_start(struct status_server *s, struct loop *loop, status_answerer *answer,
                         void *ctx)
{
    *s = (struct status_server){.loop = loop, .answer = answer, .ctx = ctx};
    listen_take(s, &s->listener, status_listen_as_process());
}

void status_server_stand_for_job(struct status_server *s)
{
    char *name = job_name_of_this_process();

    listen_take(s, &s->job_listener, status_listen_as_job(name, 0));
    free(name);
}

void status_server_stop(struct status_server *s)
{
    listener_stop(&s->listener);
    listener_stop(&s->job_listener);
}
