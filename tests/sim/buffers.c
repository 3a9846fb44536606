/* A link keeps its buffers for the next message: some 200 kB at each end, once its ranks have all
 * fetched at one time. That is little for a host, and too much for 8,192 hosts in one process. So
 * in the jobs that copy a library, a daemon's buffers are freed when they are empty. */
#include "sim/sim.h"
#include "tree/lanes.h"

static bool applies(void)
{
    return sim.s->library != LIBRARY_PLAIN && sim.current != &sim.launcher;
}

/* The links that have been read in this turn. A link's buffer lasts while its file is open. */
static struct {
    const struct file *file;
    struct buf *buffer;
} inputs[256];
static size_t ninputs;

/* Room that a read leaves untouched takes no memory on a real host. */
REPLACE(ssize_t, buf_read, struct buf *b, int fd, size_t most)
{
    const struct file *f = file_of(fd);

    if (f && f->remote && applies() && ninputs < LENGTH(inputs)) {
        inputs[ninputs].file = f;
        inputs[ninputs++].buffer = b;
        most = MIN(most, f->input.len + 1);
    }
    return REAL(buf_read)(b, fd, most);
}

void buffers_end_turn(void)
{
    for (size_t i = 0; i < ninputs; i++)
        if (inputs[i].file->fd >= 0 && inputs[i].buffer->len == 0)
            buf_fini(inputs[i].buffer);
    ninputs = 0;
}

REPLACE(ssize_t, buf_write, struct buf *b, int fd)
{
    ssize_t count = REAL(buf_write)(b, fd);

    if (b->len == 0 && applies())
        buf_fini(b);
    return count;
}

REPLACE(void, lanes_flush, struct lanes *l, frame_writer *write, void *ctx)
{
    struct outbound *data = &l->out[LANE_DATA];

    REAL(lanes_flush)(l, write, ctx);
    if (data->first && data->queued == 0 && applies()) {
        lanes_fini(&(struct lanes){.out[LANE_DATA] = *data});
        data->first = NULL;
    }
}
