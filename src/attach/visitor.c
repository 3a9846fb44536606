#include "attach/visitor.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "base/status.h"

enum { ANSWER_SECONDS = 30, BACKGROUND_MS = 200 };

static void signalled(void *ctx, int number)
{
    if (signal_asks_to_end(number))
        ((struct visitor *)ctx)->signal = number;
    else if (number == SIGTSTP)
        kill(getpid(), SIGSTOP);
}

bool visitor_init(struct visitor *v, const struct found_job *job, struct error *err)
{
    *v = (struct visitor){.loop = loop_new(err), .job = *job};
    if (!v->loop)
        return false;
    output_init(&v->output, v->loop);
    loop_on_signal(v->loop, signalled, v);
    return true;
}

void visitor_turn(struct visitor *v)
{
    output_flush(&v->output);
    loop_turn(v->loop);
}

bool visitor_must_leave(const struct visitor *v)
{
    struct error ignored;

    return v->signal || output_failure(&v->output, &ignored);
}

int visitor_finish(struct visitor *v, int status)
{
    struct timer impatience = {0};
    struct error why;

    for (output_flush(&v->output); !output_is_idle(&v->output); output_flush(&v->output)) {
        if (v->signal) {
            output_abandon_if_stuck(&v->output);
            timer_start(&impatience, v->loop, BACKGROUND_MS, NULL, NULL);
        }
        loop_turn(v->loop);
    }
    timer_stop(&impatience);

    int error = output_failure(&v->output, &why);
    if (v->signal || error == EPIPE)
        return STATUS_SIGNAL + (v->signal ? v->signal : SIGPIPE);
    return error ? error_print(&why) : status;
}

void visit_end(struct visit *visit)
{
    visit->over = true;
    channel_close(&visit->channel);
    timer_stop(&visit->deadline);
    timer_stop(&visit->input_pause);
    watch_release(&visit->input);
}

static void closed(void *ctx)
{
    visit_end(ctx);
}

static void take_output(struct visit *visit, bool is_stderr, struct span bytes)
{
    visit->received += bytes.len;
    if (!visit->keeps_output)
        (is_stderr ? output_say : output_print)(&visit->visitor->output, bytes);
    else
        buf_add(&visit->kept, span_take(&bytes, VISIT_KEPT_MAX - visit->kept.len));
}

/* Returns false after the last frame, which closes the channel; but see is_view. */
static bool take_frame(void *ctx, unsigned kind, struct span body)
{
    struct visit *visit = ctx;
    struct reader r = reader_of(body);

    timer_stop(&visit->deadline);
    switch (kind) {
    case FRAME_READY:
        visit->accepted = visit->may_send_input = true;
        return true;
    case FRAME_STDOUT:
    case FRAME_STDERR:
        take_output(visit, kind == FRAME_STDERR, body);
        return true;
    case FRAME_HOSTS:
        buf_add(&visit->kept, body);
        return false;
    case FRAME_EXIT:
        visit->status = reader_u8(&r);
        visit->over = true;
        return visit->is_view;
    case FRAME_REFUSAL:
        error_decode(&visit->refusal, &r);
        return false;
    default:
        return false;
    }
}

static void no_answer(void *ctx)
{
    struct visit *visit = ctx;

    fail(&visit->refusal, "the job did not answer within %d s", ANSWER_SECONDS);
    visit_end(visit);
}

static void read_stdin(void *ctx)
{
    struct visit *visit = ctx;
    char chunk[VISIT_INPUT_MAX];
    ssize_t count = read(STDIN_FILENO, chunk, sizeof chunk);

    /* With SIGTTIN blocked, the kernel answers a background read of a terminal with EIO. */
    if (count < 0 && (errno == EAGAIN || visit->waits_for_foreground)) {
        watch_set(&visit->input, 0);
        timer_start(&visit->input_pause, visit->visitor->loop, BACKGROUND_MS, NULL, NULL);
        return;
    }
    /* A terminal that has hung up also reads as ended, though the user has typed no end of file. */
    if (count == 0 && visit->waits_for_foreground && !isatty(STDIN_FILENO)) {
        visit->visitor->signal = SIGHUP;
        return;
    }
    watch_set(&visit->input, 0);
    visit->may_send_input = false;
    visit->input_ended = count <= 0;
    visit_send(visit, FRAME_INPUT, (struct span){chunk, (size_t)MAX(count, 0)});
}

void visit_begin(struct visit *visit, struct visitor *v, enum visit_kind kind, uint32_t target)
{
    static const struct channel_ops ops = {.frame = take_frame, .closed = closed};
    int fd = status_connect(v->job.socket, ANSWER_SECONDS);

    *visit = (struct visit){.visitor = v,
                            .status = -1,
                            .over = fd < 0,
                            .is_view = kind == VISIT_VIEW || kind == VISIT_CANCEL,
                            .waits_for_foreground = kind == VISIT_TYPE && isatty(STDIN_FILENO)};
    if (fd < 0)
        return;
    status_question_send(fd, (struct status_question){.wants = (uint8_t)kind, .target = target});
    fcntl(fd, F_SETFL, O_NONBLOCK);
    channel_open_take(&visit->channel, v->loop, fd, &ops, visit);
    timer_start(&visit->deadline, v->loop, (uint64_t)ANSWER_SECONDS * 1000, no_answer, visit);
    watch_take(&visit->input, v->loop, STDIN_FILENO, 0, read_stdin, visit);
}

void visit_send(struct visit *visit, enum visit_frame frame, struct span body)
{
    channel_send(&visit->channel, frame, body);
    channel_flush(&visit->channel);
}

void visit_forward_stdin(struct visit *visit)
{
    bool wanted =
        visit->may_send_input && !visit->input_ended && !timer_running(&visit->input_pause);

    if (!watch_set(&visit->input, wanted ? POLLIN : 0)) /* a file, which is always ready */
        read_stdin(visit);
}
