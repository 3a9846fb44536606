#include "daemon/guest_process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "base/spawn.h"
#include "base/status.h"
#include "base/sweep.h"
#include "daemon/guest_command.h"

enum { CHUNK = 32 * 1024, CONTROL_D = 4 };

struct outflow {
    struct watch watch;
    struct channel *visitor;
    enum visit_frame frame;
};

struct guest_process {
    struct loop *loop;
    enum visit_kind kind;
    const struct rank *rank;
    struct channel visitor;
    struct watch input;   /* the command's stdin or terminal, or the rank's stdin */
    struct buf unwritten; /* for INPUT */
    struct outflow outputs[2];
    struct winsize size;
    struct child command;
    int status; /* the command's exit status, or -1 */
    bool has_command, on_terminal, input_ended;
    bool finishing; /* the last frame is on its way */
    bool over;
};

static void finish(struct guest_process *g, enum visit_frame frame, struct span body)
{
    channel_send(&g->visitor, frame, body);
    g->finishing = true;
}

static void refuse(struct guest_process *g, const struct error *why)
{
    struct buf body = {0};

    error_encode(why, &body);
    finish(g, FRAME_REFUSAL, buf_span(&body));
    buf_fini(&body);
}

/* Input that nothing reads any more is dropped, and the visitor is not asked for more. */
static void write_input(void *ctx)
{
    struct guest_process *g = ctx;

    if (buf_write(&g->unwritten, g->input.fd) < 0 && errno != EAGAIN)
        watch_close(&g->input);
    else if (!g->unwritten.len)
        channel_send(&g->visitor, FRAME_READY, NO_BYTES);
    watch_set(&g->input, g->unwritten.len ? POLLOUT : 0);
}

static void take_input(struct guest_process *g, struct span bytes)
{
    g->input_ended = !bytes.len;
    buf_add(&g->unwritten, bytes);
    if (g->input_ended && g->on_terminal)
        buf_u8(&g->unwritten, CONTROL_D);
    if (g->unwritten.len)
        watch_set(&g->input, POLLOUT);
    else
        watch_close(&g->input);
    if (g->input_ended && g->kind == VISIT_TYPE)
        finish(g, FRAME_EXIT, SPAN("\0"));
}

static void read_output(void *ctx)
{
    struct outflow *from = ctx;
    char chunk[CHUNK];
    ssize_t count = read(from->watch.fd, chunk, sizeof chunk);

    if (count > 0)
        channel_send(from->visitor, from->frame, (struct span){chunk, (size_t)count});
    else if (count == 0 || errno != EAGAIN)
        watch_close(&from->watch);
}

static void command_exited(void *ctx, int status, const struct rusage *usage)
{
    struct guest_process *g = ctx;

    g->status = WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNAL + WTERMSIG(status);
    sweep_all(); /* what the command left running could hold its output open */
}

/* These two put the command's ends at this process's descriptors 0 to 2, for the command to
 * inherit, and the guest's ends in OWN. */
static bool open_terminal(const struct guest_process *g, int own[3])
{
    int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    const char *name = master >= 0 && unlockpt(master) == 0 ? ptsname(master) : NULL;
    int slave = name ? open(name, O_RDWR | O_NOCTTY | O_CLOEXEC) : -1;

    if (slave < 0)
        return false;
    ioctl(master, TIOCSWINSZ, &g->size);
    for (int fd = 0; fd <= 2; fd++)
        dup2(slave, fd);
    close(slave);
    own[0] = master;
    own[1] = dup(master);
    return own[1] >= 0;
}

static bool open_pipes(int own[3])
{
    for (int fd = 0, ends[2]; fd <= 2; fd++) {
        if (pipe2(ends, O_CLOEXEC) < 0)
            return false;
        own[fd] = ends[fd == 0];
        dup2(ends[fd != 0], fd);
        close(ends[fd != 0]);
    }
    return true;
}

static bool start_command(struct guest_process *g, const struct guest_command *command)
{
    int own[3] = {-1, -1, -1};

    if (!(g->on_terminal ? open_terminal(g, own) : open_pipes(own)))
        return false;
    g->command = (struct child){.pid = process_fork(-1), .exited = command_exited, .ctx = g};
    if (g->command.pid == 0)
        guest_command_exec(command);
    if (g->command.pid < 0)
        return false;
    child_watch(&g->command, g->loop);
    for (int fd = 0; fd <= 2; fd++) {
        close(fd);
        fcntl(own[fd], F_SETFL, O_NONBLOCK);
        if (fd && own[fd] >= 0)
            watch_take(&g->outputs[fd - 1].watch, g->loop, own[fd], 0, read_output,
                       &g->outputs[fd - 1]);
    }
    watch_take(&g->input, g->loop, own[0], 0, write_input, g);
    return true;
}

static bool take_command(struct guest_process *g, struct reader r)
{
    struct guest_command command = {.rank = g->rank, .is_for_host = g->kind == VISIT_EXEC_HOST};
    struct error why;

    g->on_terminal = command.on_terminal = reader_u8(&r);
    command.term = reader_optional(&r);
    strv_decode(&command.argv, &r);
    if (!reader_done(&r) || !command.argv.count || g->has_command || g->kind == VISIT_TYPE)
        return false;
    g->has_command = true;
    if (start_command(g, &command)) {
        channel_send(&g->visitor, FRAME_READY, NO_BYTES);
    } else {
        fail(&why, "cannot start the command on %s: %s", g->rank->world->host->name,
             explain(errno));
        refuse(g, &why);
    }
    return true;
}

static bool take_frame(void *ctx, unsigned kind, struct span body)
{
    struct guest_process *g = ctx;
    struct reader r = reader_of(body);

    switch (kind) {
    case FRAME_COMMAND:
        return take_command(g, r);
    case FRAME_RESIZE:
        g->size.ws_row = reader_u16(&r);
        g->size.ws_col = reader_u16(&r);
        if (g->on_terminal && g->input.loop)
            ioctl(g->input.fd, TIOCSWINSZ, &g->size);
        return reader_done(&r);
    case FRAME_INPUT:
        if (g->unwritten.len || body.len > VISIT_INPUT_MAX)
            return false;
        take_input(g, body);
        return true;
    default:
        return false;
    }
}

static void visitor_left(void *ctx)
{
    ((struct guest_process *)ctx)->over = true;
}

static void signalled(void *ctx, int number)
{
    ((struct guest_process *)ctx)->over |= signal_asks_to_end(number);
}

static void start_typing(struct guest_process *g)
{
    int fd = stdin_reopen(g->rank->child.pid);
    struct error why;

    if (fd < 0) {
        fail(&why, "cannot type to rank %u, since its stdin is not a pipe", g->rank->rank);
        refuse(g, &why);
        return;
    }
    watch_take(&g->input, g->loop, fd, 0, write_input, g);
    channel_send(&g->visitor, FRAME_READY, NO_BYTES);
}

/* Returns false once the guest should exit. */
static bool advance(struct guest_process *g)
{
    if (g->status >= 0 && !g->finishing && !g->outputs[0].watch.loop && !g->outputs[1].watch.loop)
        finish(g, FRAME_EXIT, (struct span){&(char){(char)g->status}, 1});
    channel_flush(&g->visitor);
    for (size_t i = 0; i < LENGTH(g->outputs); i++)
        watch_set(&g->outputs[i].watch, g->visitor.out.len ? 0 : POLLIN);
    return !g->over && !(g->finishing && !g->visitor.out.len);
}

void guest_process_run(int fd, enum visit_kind kind, const struct rank *rank)
{
    static const struct channel_ops ops = {.frame = take_frame, .closed = visitor_left};
    struct guest_process g = {.kind = kind, .rank = rank, .status = -1};
    struct error why;
    pid_t spared = 0;

    log_to(NULL, NULL);
    prctl(PR_SET_NAME, "muster-guest");
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    sweep_enable(&spared);
    if (!(g.loop = loop_new(&why))) {
        visit_refuse_take(fd, &why);
        _exit(1);
    }
    g.outputs[0] = (struct outflow){.visitor = &g.visitor, .frame = FRAME_STDOUT};
    g.outputs[1] = (struct outflow){.visitor = &g.visitor, .frame = FRAME_STDERR};
    loop_on_signal(g.loop, signalled, &g);
    channel_open_take(&g.visitor, g.loop, fd, &ops, &g);
    if (kind == VISIT_TYPE)
        start_typing(&g);
    while (advance(&g))
        loop_turn(g.loop);
    sweep_all();
    _exit(!g.input_ended);
}
