#include "boot/agent/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "boot/agent/script.h"
#include "boot/agent/spawner.h"

enum { LINE_MAX_BYTES = 4096, KEPT_LINES = 3, KEPT_LINE_BYTES = 200 };

struct stream {
    struct agent *agent;
    struct watch watch;
    struct buf text;
    struct strv last; /* the last KEPT_LINES lines */
};

struct agent {
    char *name;
    struct spawned process;
    int wait_status;
    bool handed_over, ended;
    enum ssh_progress progress;
    struct watch input;
    struct span unwritten;
    bool lends_pages;
    struct stream out, err;
    struct buf last_words;
    const struct agent_ops *ops;
    void *ctx;
};

static void keep(struct stream *o, struct span line)
{
    line = span_trim(line);
    if (line.len == 0)
        return;
    if (span_skip(&line, "debug1: ")) {
        bool greeted = span_skip(&line, "Remote protocol version");

        o->agent->progress = MAX(o->agent->progress, greeted ? SSH_GREETED : SSH_NOT_GREETED);
        return;
    }
    trace("%s: %.*s", o->agent->name, SPAN_ARG(line));
    if (o->last.count == KEPT_LINES) {
        free(o->last.v[0]);
        memmove(o->last.v, o->last.v + 1, o->last.count-- * sizeof *o->last.v);
    }
    strv_add_take(&o->last, span_dup(span_take(&line, KEPT_LINE_BYTES)));
}

/* A banner may lack its last newline, so the mark need not start the line. */
static void take_line(struct stream *o, struct span line)
{
    struct span mark = SPAN(SCRIPT_MARK " ");
    const char *at = memmem(line.ptr, line.len, mark.ptr, mark.len);

    keep(o, span_take(&line, at ? (size_t)(at - line.ptr) : line.len));
    if (span_skip(&line, mark.ptr))
        o->agent->ops->said(o->agent->ctx, span_trim(line));
}

static bool read_stream(struct stream *o)
{
    if (!o->watch.loop)
        return false;

    ssize_t count = buf_read(&o->text, o->watch.fd, 1024);
    if (count == 0 || (count < 0 && errno != EAGAIN))
        watch_close(&o->watch);
    while (o->text.len && (span_has(buf_span(&o->text), '\n') || o->text.len > LINE_MAX_BYTES)) {
        struct span rest = buf_span(&o->text), line = span_cut(&rest, '\n');

        buf_consume(&o->text, o->text.len - rest.len);
        take_line(o, line);
    }
    return count > 0;
}

static void drain(struct stream *o)
{
    enum { PIPEFUL = 64 }; /* reads; a bound, since what the agent left may write for ever */

    for (int i = 0; i < PIPEFUL && read_stream(o); i++)
        continue;
}

static void check_ended(struct agent *a)
{
    if (a->ended || agent_is_running(a) ||
        (a->wait_status == 0 && (a->out.watch.loop || a->handed_over)))
        return;
    a->ended = true;
    drain(&a->err);
    a->ops->ended(a->ctx, a->wait_status);
}

static void readable(void *ctx)
{
    struct stream *o = ctx;

    read_stream(o);
    check_ended(o->agent);
}

static void exited(void *ctx, int status)
{
    struct agent *a = ctx;

    a->wait_status = status;
    drain(&a->out);
    check_ended(a);
}

/* vmsplice gives the pipe the pages themselves, with no copy. Some containers forbid it. */
static ssize_t write_some(const struct agent *a)
{
    struct iovec rest = {(void *)a->unwritten.ptr, a->unwritten.len};
    ssize_t count = a->lends_pages ? vmsplice(a->input.fd, &rest, 1, SPLICE_F_NONBLOCK) : -1;

    if (count >= 0 || (a->lends_pages && errno == EAGAIN))
        return count;
    return write(a->input.fd, rest.iov_base, rest.iov_len);
}

static void writable(void *ctx)
{
    struct agent *a = ctx;
    ssize_t count = write_some(a);

    if (count >= 0 || errno != EAGAIN)
        span_take(&a->unwritten, count >= 0 ? (size_t)count : a->unwritten.len);
    watch_set(&a->input, a->unwritten.len ? POLLOUT : 0);
}

static void begin_writing(struct agent *a, struct span bytes, bool lends_pages)
{
    a->unwritten = bytes;
    a->lends_pages = lends_pages;
    if (a->input.loop)
        writable(a);
}

void agent_write(struct agent *a, struct span bytes)
{
    begin_writing(a, bytes, false);
}

void agent_write_file(struct agent *a, struct span mapped)
{
    begin_writing(a, mapped, true);
}

void agent_close_input(struct agent *a)
{
    watch_close(&a->input);
}

/* Opens a pipe, watches our end, and returns the agent's. */
static int open_pipe(struct watch *w, struct loop *loop, unsigned events, callback *ready,
                     void *ctx)
{
    int ends[2], ours = events == POLLIN ? 0 : 1;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    fcntl(ends[ours], F_SETFL, O_NONBLOCK);
    watch_take(w, loop, ends[ours], events, ready, ctx);
    return ends[!ours];
}

struct agent *agent_start(struct loop *loop, const char *path, const struct strv *argv,
                          const struct strv *env, bool detached, const struct agent_ops *ops,
                          void *ctx, struct error *err)
{
    struct agent *a = NEW(struct agent);
    struct spawn how = {SPAWN_AGENT, path, argv->v, env->v, .fds = {-1, -1, -1, -1}};

    *a = (struct agent){.name = xstrdup(file_base_name(path)), .ops = ops, .ctx = ctx};
    a->out.agent = a->err.agent = a;

    bool started = (how.fds[0] = open_pipe(&a->input, loop, 0, writable, a)) >= 0 &&
                   (how.fds[1] = open_pipe(&a->out.watch, loop, POLLIN, readable, &a->out)) >= 0 &&
                   (how.fds[2] = open_pipe(&a->err.watch, loop, POLLIN, readable, &a->err)) >= 0 &&
                   spawned_start(&a->process, loop, &how, detached, exited, a);
    if (!started)
        fail(err, "cannot run %s: %s", argv->v[0], explain(errno));
    for (int i = 0; i < 3; i++)
        if (how.fds[i] >= 0)
            close(how.fds[i]);
    if (!started) {
        agent_free(a);
        return NULL;
    }
    return a;
}

void agent_signal(struct agent *a, int number)
{
    spawned_signal(&a->process, number);
}

bool agent_is_running(const struct agent *a)
{
    return spawned_is_running(&a->process);
}

static void stream_fini(struct stream *o)
{
    watch_close(&o->watch);
    buf_fini(&o->text);
    strv_fini(&o->last);
}

void agent_free(struct agent *a)
{
    if (!a)
        return;
    agent_signal(a, SIGKILL);
    spawned_forget(&a->process);
    watch_close(&a->input);
    stream_fini(&a->out);
    stream_fini(&a->err);
    buf_fini(&a->last_words);
    free(a->name);
    free(a);
}

bool agent_hand_over(struct agent *a, int *from, int *to, struct span *unread)
{
    if (!a->out.watch.loop || !a->input.loop)
        return false;
    *from = watch_release(&a->out.watch);
    *to = watch_release(&a->input);
    *unread = buf_span(&a->out.text);
    buf_clear(&a->out.text);
    a->handed_over = true;
    return true;
}

enum ssh_progress agent_ssh_progress(const struct agent *a)
{
    return a->progress;
}

void agent_forget_words(struct agent *a)
{
    drain(&a->err);
    strv_fini(&a->err.last);
    strv_fini(&a->out.last);
}

const char *agent_last_words(struct agent *a)
{
    drain(&a->err);

    struct stream *o = a->err.last.count || a->err.text.len ? &a->err : &a->out;
    keep(o, buf_span(&o->text)); /* an unfinished line, such as a prompt */
    buf_clear(&o->text);
    buf_clear(&a->last_words);
    strv_join(&o->last, " ", &a->last_words);
    return buf_string(&a->last_words);
}
