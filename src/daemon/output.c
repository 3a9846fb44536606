#include "daemon/output.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

enum {
    CHUNK = 64000,  /* with its header, one frame */
    SNIFFED = 8000, /* a NUL this early marks a stream as binary, as it does for git */
    PROMPT_PAUSE_MS = 100,
};

struct stream {
    struct list_link link;
    struct streams *all;
    struct watch watch;
    enum message_type type;
    uint32_t rank;
    struct buf held; /* an unfinished line */
    size_t sniffed;
    bool binary, paused, hurried;
    struct timer timer;
};

static void send_piece(const struct streams *all, enum message_type type, uint32_t rank,
                       bool mid_line, struct span bytes)
{
    node_send(all->node, &(struct message){type, all->world, .output = {rank, mid_line, bytes}});
}

/* Sends the unfinished line that was held, and MORE after it. */
static void send_held(struct stream *s, struct span more, bool mid_line)
{
    if (s->held.len) {
        buf_add(&s->held, more);
        more = buf_span(&s->held);
    }
    if (more.len)
        send_piece(s->all, s->type, s->rank, mid_line && !s->binary, more);
    buf_clear(&s->held);
}

static void show_prompt(void *ctx)
{
    send_held(ctx, NO_BYTES, true);
}

static void stream_close(struct stream *s)
{
    send_held(s, NO_BYTES, true);
    list_remove(&s->all->reading, &s->link);
    watch_close(&s->watch);
    timer_stop(&s->timer);
    buf_fini(&s->held);
    free(s);
}

/* How much of TEXT is whole lines. A CR at the very end of many lines is probably half a CRLF. */
static size_t whole_lines(struct span text)
{
    size_t length = text.len;

    if (text.ptr[length - 1] == '\r' && span_has(text, '\n'))
        length--;
    while (length && text.ptr[length - 1] != '\n' && text.ptr[length - 1] != '\r')
        length--;
    return length;
}

static void take(struct stream *s, struct span text)
{
    struct span early = {text.ptr, MIN(text.len, SNIFFED - s->sniffed)};

    s->sniffed += early.len;
    s->binary |= span_has(early, '\0');
    s->all->bytes += text.len;
    if (s->all->lone) {
        send_held(s, text, text.ptr[text.len - 1] != '\n');
        return;
    }

    struct span lines = span_take(&text, whole_lines(text));
    if (lines.len) {
        send_held(s, lines, false);
        timer_stop(&s->timer);
    }
    buf_add(&s->held, text);
    if (s->held.len >= LINE_HOLD_MAX) {
        s->binary = true; /* it has no lines worth the name, so the launcher must add no newline */
        send_held(s, NO_BYTES, false);
    }
    if (s->held.len && s->all->config->terminal && !timer_running(&s->timer))
        timer_start(&s->timer, s->all->loop, PROMPT_PAUSE_MS, show_prompt, s);
}

static void readable(void *ctx)
{
    static char chunk[CHUNK];
    struct stream *s = ctx;
    struct streams *all = s->all;

    if (all->held || node_is_congested(all->node, message_lane(s->type))) {
        watch_set(&s->watch, 0);
        timer_stop(&s->timer); /* the rest of the line may be waiting in the pipe */
        list_remove(&all->reading, &s->link);
        list_append(&all->paused, &s->link);
        s->paused = true;
        return;
    }

    ssize_t count = read(s->watch.fd, chunk, sizeof chunk);
    if (count > 0)
        take(s, (struct span){chunk, (size_t)count});
    if (count > 0 && s->hurried)
        timer_start(&s->timer, all->loop, 0, readable, s);
    else if (count == 0 || (count < 0 && (errno != EAGAIN || s->hurried)))
        stream_close(s);
}

/* Raw, so that the bytes pass unchanged; the user's own terminal does the rest. */
static bool open_terminal(int ends[2])
{
    struct termios modes;

    ends[0] = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (ends[0] < 0)
        return false;
    ends[1] = unlockpt(ends[0]) < 0 ? -1 : open(ptsname(ends[0]), O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (ends[1] < 0 || tcgetattr(ends[1], &modes) < 0) {
        close(ends[0]);
        return false;
    }
    cfmakeraw(&modes);
    tcsetattr(ends[1], TCSANOW, &modes);
    return true;
}

int streams_open(struct streams *all, enum message_type type, uint32_t rank)
{
    const struct job_config *config = all->config;
    int ends[2];

    if (type == MSG_STDOUT && config->terminal && open_terminal(ends))
        ioctl(ends[0], TIOCSWINSZ, &(struct winsize){config->rows, config->columns, 0, 0});
    else if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);

    struct stream *s = NEW(struct stream);
    *s = (struct stream){.all = all, .type = type, .rank = rank};
    list_append(&all->reading, &s->link);
    watch_take(&s->watch, all->loop, ends[0], POLLIN, readable, s);
    return ends[1];
}

void streams_print(struct streams *all, uint32_t rank, struct span text)
{
    if (text.len && !node_is_congested(all->node, LANE_STDERR))
        send_piece(all, MSG_STDERR, rank, text.ptr[text.len - 1] != '\n', text);
}

void streams_resume(struct streams *all)
{
    const struct node *node = all->node;

    if (!all->paused.count || all->held ||
        (node_is_congested(node, LANE_STDOUT) && node_is_congested(node, LANE_STDERR)))
        return;
    for (struct list_link *at = all->paused.first, *next; at; at = next) {
        struct stream *s = LIST_ITEM(at, struct stream, link);

        next = at->next;
        if (node_is_congested(node, message_lane(s->type)))
            continue;
        list_remove(&all->paused, at);
        list_append(&all->reading, at);
        s->paused = false;
        watch_set(&s->watch, POLLIN);
        if (s->hurried)
            timer_start(&s->timer, all->loop, 0, readable, s);
    }
}

bool streams_are_closed(const struct streams *all)
{
    return all->reading.count == 0 && all->paused.count == 0;
}

static void hurry(const struct list *streams)
{
    for (struct list_link *at = streams->first; at; at = at->next) {
        struct stream *s = LIST_ITEM(at, struct stream, link);

        s->hurried = true;
        if (!s->paused)
            timer_start(&s->timer, s->all->loop, 0, readable, s);
    }
}

void streams_hurry(struct streams *all)
{
    hurry(&all->reading);
    hurry(&all->paused);
}

void streams_send_end(struct sender to, uint32_t world_or_job)
{
    message_send(to, &(struct message){MSG_STDOUT_END, world_or_job});
    message_send(to, &(struct message){MSG_STDERR_END, world_or_job});
}
