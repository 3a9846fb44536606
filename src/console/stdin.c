#include "console/stdin.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/log.h"
#include "base/worker.h"
#include "placement/host_set.h"

/* No signal tells a running process that `fg` has moved it to the foreground. So while the terminal
 * has input that muster may not read, muster tries again every BACKGROUND_MS. */
enum { BACKGROUND_MS = 200, CHUNK = 64000 };

#define DEV_NULL makedev(1, 3)

static void pass_on(struct input *in, struct span bytes)
{
    message_send(in->to, &(struct message){.type = MSG_STDIN,
                                           .world = in->world,
                                           .hosts = buf_span(&in->hosts),
                                           .input = {in->sent, bytes}});
    in->sent += bytes.len;
    buf_add(&in->window, bytes);
    buf_consume(&in->window,
                in->window.len - MIN(in->window.len, in->sent - MIN(in->least, in->sent)));
}

void input_resend(struct input *in)
{
    if (in->world && in->window.len)
        message_send(
            in->to, &(struct message){.type = MSG_STDIN,
                                      .world = in->world,
                                      .hosts = buf_span(&in->hosts),
                                      .input = {in->sent - in->window.len, buf_span(&in->window)}});
    if (in->world && in->ended)
        pass_on(in, NO_BYTES);
}

/* Runs on a worker thread. Other processes may share stdin, so it must stay in blocking mode. A
 * read can then block even after poll has seen data, if another process takes the data first. */
static void read_chunk(void *ctx)
{
    struct input *in = ctx;

    buf_clear(&in->chunk);
    in->error = buf_read(&in->chunk, STDIN_FILENO, CHUNK) < 0 ? errno : 0;
    /* With SIGTTIN blocked, the kernel answers a background read with EIO, and takes nothing. */
    in->in_background =
        in->error == EIO && tcgetpgrp(STDIN_FILENO) > 0 && tcgetpgrp(STDIN_FILENO) != getpgrp();
}

/* Sends on what read_chunk has read. If the read finished between two attempts, the bytes are kept
 * for the next attempt. */
static void take_chunk(void *ctx)
{
    struct input *in = ctx;

    in->busy = false;
    in->has_chunk = !in->world;
    if (!in->world || in->rewind || in->error == EAGAIN)
        return;
    if (in->in_background) {
        timer_start(&in->again, in->loop, BACKGROUND_MS, NULL, NULL);
        return;
    }
    if (in->error && in->error != EBADF) /* nohup leaves a stdin that is open only for writing */
        notice("cannot read stdin, so the ranks' input ends after %" PRIu64 " bytes: %s", in->sent,
               explain(in->error));
    in->ended = in->chunk.len == 0;
    pass_on(in, buf_span(&in->chunk));
}

static void start_read(void *ctx)
{
    struct input *in = ctx;

    watch_set(&in->watch, 0);
    in->busy = true;
    worker_run(in->loop, read_chunk, take_chunk, in);
}

static void find_slowest(struct input *in)
{
    in->least = STDIN_UNWANTED;
    in->at_least = 0;
    for (size_t host = 0; host < in->nhosts; host++)
        in->least = MIN(in->least, in->taken[host]);
    for (size_t host = 0; host < in->nhosts; host++)
        in->at_least += in->taken[host] == in->least;
}

void input_start(struct input *in, struct loop *loop, struct sender to, uint32_t world,
                 struct span hosts)
{
    struct host_cursor at = host_set_all(hosts);
    struct stat file = {0};

    if (!in->started_before) {
        fstat(STDIN_FILENO, &file);

        bool is_file = S_ISREG(file.st_mode) || S_ISBLK(file.st_mode);

        in->ended = S_ISCHR(file.st_mode) && file.st_rdev == DEV_NULL; /* spares a thread */
        in->start = is_file ? lseek(STDIN_FILENO, 0, SEEK_CUR) : -1;
    }
    in->rewind = in->started_before && in->start >= 0;
    in->ended &= !in->rewind;
    in->started_before = true;
    in->loop = loop;
    in->to = to;
    in->world = world;
    in->sent = in->nhosts = 0;
    buf_clear(&in->window);
    buf_clear(&in->hosts);
    buf_add(&in->hosts, hosts);
    for (uint32_t host; host_set_next(&at, &host); in->taken[host] = 0)
        while (in->nhosts <= host)
            *PUSH(in->taken, in->nhosts) = STDIN_UNWANTED;
    find_slowest(in);
    watch_take(&in->watch, loop, STDIN_FILENO, 0, start_read, in);
    if (in->ended)
        pass_on(in, NO_BYTES);
}

void input_stop(struct input *in)
{
    watch_release(&in->watch);
    timer_stop(&in->again);
    in->world = 0;
}

void input_take(struct input *in, const struct message *m)
{
    if (m->world != in->world || m->host >= in->nhosts || m->input.offset <= in->taken[m->host])
        return;
    in->at_least -= in->taken[m->host] == in->least;
    in->taken[m->host] = m->input.offset;
    if (in->at_least == 0)
        find_slowest(in);
}

void input_resume(struct input *in)
{
    if (!in->world || in->busy)
        return;
    if (in->has_chunk)
        take_chunk(in);
    if (in->rewind)
        lseek(STDIN_FILENO, in->start, SEEK_SET);
    in->rewind = false;

    bool wanted = !in->ended && !timer_running(&in->again) && in->least != STDIN_UNWANTED &&
                  in->sent < in->least + STDIN_WINDOW;
    if (!watch_set(&in->watch,
                   wanted ? POLLIN : 0)) /* a file or /dev/null, which is always ready */
        start_read(in);
}
