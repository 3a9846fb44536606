#include "launcher/stdin.h"

#include <errno.h>
#include <unistd.h>

#include "tree/inside.h"

/* Nothing tells a running job that `fg` has made it the foreground, so we look now and then, though
 * only while there is typing that we may not read. */
enum { BACKGROUND_MS = 200, CHUNK = 64000 };

static void pass_on(struct input *in, struct span bytes)
{
    struct buf head = {0};

    if (in->host != NO_HOST)
        buf_u32(&head, in->host);
    node_send(in->node, head.len ? MSG_STDIN : MSG_STDIN_ALL, buf_span(&head), bytes);
    buf_fini(&head);
}

static void readable(void *ctx)
{
    static char chunk[CHUNK];
    struct input *in = ctx;
    ssize_t count = read(STDIN_FILENO, chunk, sizeof chunk);

    /* With SIGTTIN blocked, the kernel answers a background read with EIO, and takes nothing. */
    if (count < 0 && errno == EIO && tcgetpgrp(STDIN_FILENO) > 0 &&
        tcgetpgrp(STDIN_FILENO) != getpgrp()) {
        timer_start(&in->again, in->watch.loop, BACKGROUND_MS, NULL, NULL);
    } else if (count >= 0 || errno != EAGAIN) {
        in->ended = count <= 0;
        pass_on(in, (struct span){chunk, count > 0 ? (size_t)count : 0});
    }
}

void input_start(struct input *in, struct loop *loop, struct node *node, uint32_t host)
{
    if (!in->started_before)
        in->start = lseek(STDIN_FILENO, 0, SEEK_CUR);
    else if (in->start >= 0 && lseek(STDIN_FILENO, in->start, SEEK_SET) >= 0)
        in->ended = false;
    in->started_before = true;
    in->node = node;
    in->host = host;
    watch_take(&in->watch, loop, STDIN_FILENO, 0, readable, in);
    if (in->ended)
        pass_on(in, NO_BYTES);
}

void input_stop(struct input *in)
{
    watch_release(&in->watch);
    timer_stop(&in->again);
    in->node = NULL;
}

void input_resume(struct input *in)
{
    if (!in->node)
        return;

    bool wanted =
        !in->ended && !timer_running(&in->again) && !node_is_congested(in->node, LANE_STDIN);
    if (!watch_set(&in->watch, wanted ? POLLIN : 0)) /* a file, which is always ready */
        timer_start(&in->again, in->watch.loop, 0, readable, in);
}
