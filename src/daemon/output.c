#include "daemon/output.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "daemon/last_words.h"

enum {
    CHUNK = 64000, /* with its header, one frame */
    CHUNKS_IN_A_PIPE = 2,
    SNIFFED = 8000, /* a NUL this early marks a stream as binary, as it does for git */
    PROMPT_PAUSE_MS = 100,
    TERMINAL_READ = 2048, /* a read of this much suggests that a terminal has more */
};

struct stream {
    struct list_link link;
    struct streams *all;
    struct watch watch;
    enum message_type type;
    uint32_t rank;
    struct buf held; /* an unfinished line */
    size_t sniffed;
    bool is_terminal, binary, paused, hurried;
    bool is_typed_to; /* by --attach --stdin, whose user needs to see the prompts */
    bool redrawing;   /* the last line ended in a bare CR, as those of a progress bar do */
    struct timer timer;
};

static void send_piece(const struct streams *all, enum message_type type, uint32_t rank,
                       bool mid_line, struct span bytes)
{
    struct message m = {type, all->world->id, .output = {rank, mid_line, bytes}};

    if (all->sink)
        all->sink->take(all->sink, all->world, &m);
    else
        node_send(all->node, &m);
}

static bool is_congested(const struct streams *all, enum lane lane)
{
    return all->sink ? all->sink->is_congested(all->sink, lane)
                     : node_is_congested(all->node, lane);
}

/* Sends the unfinished line that was held, and MORE after it. */
static void send_held(struct stream *s, struct span more, bool mid_line)
{
    if (s->held.len) {
        buf_add(&s->held, more);
        more = buf_span(&s->held);
    }
    if (more.len && s->all->observe_lines)
        s->all->observe_lines(s->all->observer, more);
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
    if (s->all->sink && streams_are_closed(s->all))
        s->all->sink->end_world(s->all->sink, s->all->world);
    watch_close(&s->watch);
    timer_stop(&s->timer);
    buf_fini(&s->held);
    free(s);
}

/* How much of TEXT is whole lines. After a line that ends in CRLF, a last CR is half of another. */
static size_t whole_lines(struct span text)
{
    size_t length = text.len;

    if (text.ptr[length - 1] == '\r' && memmem(text.ptr, length, "\r\n", 2))
        length--;
    while (length && text.ptr[length - 1] != '\n' && text.ptr[length - 1] != '\r')
        length--;
    return length;
}

static bool carries_stderr(const struct stream *s)
{
    return s->type == MSG_STDERR || s->all->config->merge_stderr;
}

static void take(struct stream *s, struct span text)
{
    struct span early = {text.ptr, MIN(text.len, SNIFFED - s->sniffed)};

    s->sniffed += early.len;
    s->binary |= span_has(early, '\0');
    s->all->bytes += text.len;
    s->all->saw_traceback |= carries_stderr(s) && span_has_text(text, TRACEBACK_START);
    *s->all->need_care |= s->all->saw_traceback;
    if (carries_stderr(s))
        last_words_add_stderr(&s->all->last_words, s->rank, text, loop_now(s->all->loop));
    else if (!s->binary)
        last_words_add_stdout(&s->all->last_words, s->rank, text, loop_now(s->all->loop));
    if (s->all->lone) {
        send_held(s, text, text.ptr[text.len - 1] != '\n');
        return;
    }

    struct span lines = span_take(&text, whole_lines(text));
    if (lines.len) {
        s->redrawing = lines.ptr[lines.len - 1] == '\r' && !s->binary;
        send_held(s, lines, false);
        timer_stop(&s->timer);
    }
    buf_add(&s->held, text);
    if (s->held.len >= LINE_HOLD_MAX) {
        s->binary = true; /* it has no lines worth the name, so the launcher must add no newline */
        send_held(s, NO_BYTES, false);
    }
    if (s->held.len && (s->all->config->terminal || s->redrawing || s->is_typed_to) && !s->paused &&
        !timer_running(&s->timer))
        timer_start(&s->timer, s->all->loop, PROMPT_PAUSE_MS, show_prompt, s);
}

/* A terminal gives 4 KiB at a time, which would make many small messages. */
static ssize_t read_chunk(struct stream *s)
{
    static char chunk[CHUNK];
    ssize_t total = read(s->watch.fd, chunk, CHUNK), last = total;

    while (s->is_terminal && last >= TERMINAL_READ && total < CHUNK &&
           (last = read(s->watch.fd, chunk + total, CHUNK - (size_t)total)) > 0)
        total += last;
    if (total > 0)
        take(s, (struct span){chunk, (size_t)total});
    return total;
}

static void readable(void *ctx)
{
    struct stream *s = ctx;
    struct streams *all = s->all;

    if (all->held || is_congested(all, message_lane(s->type))) {
        watch_set(&s->watch, 0);
        timer_stop(&s->timer); /* the rest of the line may be waiting in the pipe */
        list_remove(&all->reading, &s->link);
        list_append(&all->paused, &s->link);
        s->paused = *all->need_care = true;
        return;
    }

    ssize_t count = read_chunk(s);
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
        if (ends[1] >= 0)
            close(ends[1]);
        return false;
    }
    cfmakeraw(&modes);
    tcsetattr(ends[1], TCSANOW, &modes);
    return true;
}

void streams_show_prompts(struct streams *all, uint32_t rank)
{
    LIST_FOR_EACH (s, &all->paused, struct stream, link)
        s->is_typed_to |= s->rank == rank;
    LIST_FOR_EACH (s, &all->reading, struct stream, link) {
        s->is_typed_to |= s->rank == rank;
        if (s->rank == rank && !timer_running(&s->timer))
            timer_start(&s->timer, all->loop, PROMPT_PAUSE_MS, show_prompt, s);
    }
}

bool streams_want_terminal(const struct streams *all, bool program_expects_one)
{
    const struct job_config *config = all->config;

    return config->pty == PTY_AUTO ? config->terminal || program_expects_one
                                   : config->pty == PTY_ALWAYS;
}

int streams_open(struct streams *all, enum message_type type, uint32_t rank, bool terminal)
{
    const struct job_config *config = all->config;
    int ends[2];

    terminal = terminal && open_terminal(ends);
    if (terminal)
        ioctl(ends[0], TIOCSWINSZ, &(struct winsize){config->rows, config->columns, 0, 0});
    else if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);

    struct stream *s = NEW(struct stream);
    *s = (struct stream){.all = all, .type = type, .rank = rank, .is_terminal = terminal};
    list_append(&all->reading, &s->link);
    watch_take(&s->watch, all->loop, ends[0], POLLIN, readable, s);
    return ends[1];
}

static void catch_up(const struct list *streams, uint32_t rank)
{
    LIST_FOR_EACH (s, streams, struct stream, link)
        for (unsigned i = 0; s->rank == rank && i < CHUNKS_IN_A_PIPE; i++)
            read_chunk(s);
}

void streams_catch_up(struct streams *all, uint32_t rank)
{
    catch_up(&all->reading, rank);
    catch_up(&all->paused, rank);
}

void streams_resume(struct streams *all)
{
    if (!all->paused.count || all->held ||
        (is_congested(all, LANE_STDOUT) && is_congested(all, LANE_STDERR)))
        return;
    for (struct list_link *at = all->paused.first, *next; at; at = next) {
        struct stream *s = LIST_ITEM(at, struct stream, link);

        next = at->next;
        if (is_congested(all, message_lane(s->type)))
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
