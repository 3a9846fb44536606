#include "attach/exec.h"

#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

enum { RESIZE_MS = 200 }; /* how often the terminal's size is looked at */

bool exec_has_terminal(void)
{
    return isatty(STDOUT_FILENO) && tcgetpgrp(STDIN_FILENO) == getpgrp();
}

void exec_send_command(struct visit *visit, const struct strv *argv, bool on_terminal)
{
    struct buf body = {0};

    buf_u8(&body, on_terminal);
    buf_text(&body, getenv("TERM"));
    strv_encode(argv, &body);
    visit_send(visit, FRAME_COMMAND, buf_span(&body));
    buf_fini(&body);
}

bool exec_check(struct visit *visit)
{
    if (visit->status < 0 && !visit->refusal.status)
        fail(&visit->refusal,
             visit->accepted
                 ? "the command was cut short: the job has ended or restarted, or a host was lost"
                 : "no such rank is running at present");
    return visit->status >= 0;
}

static void send_size_if_changed(struct visit *visit, struct winsize *sent)
{
    struct winsize size = *sent;
    struct buf body = {0};

    ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
    if (size.ws_row == sent->ws_row && size.ws_col == sent->ws_col)
        return;
    *sent = size;
    buf_u16(&body, size.ws_row);
    buf_u16(&body, size.ws_col);
    visit_send(visit, FRAME_RESIZE, buf_span(&body));
    buf_fini(&body);
}

/* The command's own terminal echoes, edits lines, and takes Ctrl-C and Ctrl-Z. */
static bool make_raw(struct termios *before)
{
    if (!exec_has_terminal() || tcgetattr(STDIN_FILENO, before) < 0)
        return false;

    struct termios raw = *before;
    cfmakeraw(&raw);
    return tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
}

int exec_at_rank(struct visitor *v, uint32_t rank, const struct strv *argv)
{
    struct termios before;
    struct winsize size = {0};
    struct timer resize = {0};
    struct visit visit;
    bool on_terminal = make_raw(&before);

    visit_begin(&visit, v, VISIT_EXEC_RANK, rank);
    if (on_terminal)
        send_size_if_changed(&visit, &size);
    exec_send_command(&visit, argv, on_terminal);
    while (!visit.over && !visitor_must_leave(v)) {
        if (on_terminal) {
            send_size_if_changed(&visit, &size);
            timer_start(&resize, v->loop, RESIZE_MS, NULL, NULL);
        }
        visit_forward_stdin(&visit);
        output_flush(&v->output);
        visit.channel.held = MAX(output_backlog(&v->output, LANE_STDOUT),
                                 output_backlog(&v->output, LANE_STDERR)) >= CHANNEL_CONGESTED;
        channel_flush(&visit.channel);
        visitor_turn(v);
    }
    timer_stop(&resize);
    visit_end(&visit);

    int status = visitor_finish(v, visit.status);
    if (on_terminal)
        tcsetattr(STDIN_FILENO, TCSADRAIN, &before);
    return visitor_must_leave(v) || exec_check(&visit) ? status : error_print(&visit.refusal);
}
