#include "launcher/status.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/process.h"
#include "launcher/diagnosis.h"

enum { ASKERS_MAX = 16, ASKER_PATIENCE_MS = 10000, ANSWER_SECONDS = 10, STACKS_SECONDS = 45 };
enum { WANTS_JSON = 1, WANTS_STACKS = 2 };

struct asker {
    struct status_desk *desk;
    struct watch watch;
    struct timer deadline;
    uint8_t wants;
    struct buf answer;
};

static socklen_t name_socket(struct sockaddr_un *name, uint32_t pid)
{
    *name = (struct sockaddr_un){.sun_family = AF_UNIX};

    int length =
        snprintf(name->sun_path + 1, sizeof name->sun_path - 1, "muster/%u/%u", geteuid(), pid);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

static bool is_own_user(int fd)
{
    struct ucred peer;

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid == geteuid();
}

static void dismiss(void *ctx)
{
    struct asker *a = ctx;

    a->desk->askers--;
    watch_close(&a->watch);
    timer_stop(&a->deadline);
    buf_fini(&a->answer);
    free(a);
}

static void surveyed(void *ctx, const struct survey *survey)
{
    struct asker *a = ctx;

    (a->wants & WANTS_JSON ? diagnosis_json : diagnosis_text)(survey, &a->answer);
    watch_set(&a->watch, POLLOUT);
    timer_start(&a->deadline, a->watch.loop, ASKER_PATIENCE_MS, dismiss, a);
}

static void ready(void *ctx)
{
    struct asker *a = ctx;

    if (a->answer.len) {
        if ((buf_write(&a->answer, a->watch.fd) < 0 && errno != EAGAIN) || a->answer.len == 0)
            dismiss(a);
    } else if (read(a->watch.fd, &a->wants, 1) == 1) {
        watch_set(&a->watch, 0);
        timer_stop(&a->deadline);
        survey_start(*a->desk->run, a->wants & WANTS_STACKS, surveyed, a);
    } else {
        dismiss(a);
    }
}

static void accept_asker(void *ctx)
{
    struct status_desk *desk = ctx;
    int fd = accept4(desk->listener.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    if (fd < 0 && errno == EMFILE)
        watch_close(&desk->listener); /* or it would wake us for ever */
    if (fd < 0)
        return;
    if (!is_own_user(fd) || desk->askers == ASKERS_MAX) {
        close(fd);
        return;
    }

    struct asker *a = NEW(struct asker);
    a->desk = desk;
    desk->askers++;
    watch_take(&a->watch, desk->listener.loop, fd, POLLIN, ready, a);
    timer_start(&a->deadline, desk->listener.loop, ASKER_PATIENCE_MS, dismiss, a);
}

void status_desk_open(struct status_desk *desk, struct loop *loop, struct run *const *run)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct sockaddr_un name;
    socklen_t size = name_socket(&name, (uint32_t)getpid());

    *desk = (struct status_desk){.run = run};
    if (fd >= 0 && bind(fd, (struct sockaddr *)&name, size) == 0 && listen(fd, ASKERS_MAX) == 0)
        watch_take(&desk->listener, loop, fd, POLLIN, accept_asker, desk);
    else if (fd >= 0)
        close(fd);
}

static bool ask(uint32_t pid, uint8_t wants, struct buf *answer, struct error *err)
{
    struct timeval patience = {.tv_sec = wants & WANTS_STACKS ? STACKS_SECONDS : ANSWER_SECONDS};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un name;
    socklen_t size = name_socket(&name, pid);
    struct process_stat launcher;
    ssize_t count = -1;

    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    if (connect(fd, (struct sockaddr *)&name, size) < 0 || !is_own_user(fd)) {
        fail(err, "no job of yours has a launcher with pid %u on this host", pid);
    } else if (process_stat((pid_t)pid, &launcher) && launcher.state == 'T') {
        fail(err, "the launcher with pid %u is stopped; `fg` or SIGCONT resumes it", pid);
    } else {
        send(fd, &wants, 1, MSG_NOSIGNAL);
        while ((count = buf_read(answer, fd, 65536)) > 0)
            continue;
        fail(err, "the launcher with pid %u did not answer", pid);
    }
    close(fd);
    return count == 0 && answer->len;
}

static size_t find_jobs(uint32_t **pids)
{
    char *prefix = xformat("@muster/%u/", geteuid());
    struct buf table = {0};
    size_t count = 0;

    for (struct span lines = file_read_at(&table, "/proc/net/unix"); lines.len;) {
        struct span line = span_cut(&lines, '\n'), words[8];
        uint32_t pid;

        for (size_t i = 0; i < LENGTH(words); i++)
            words[i] = span_word(&line);
        if (span_is(words[3], "00010000") && /* listening */
            span_skip(&words[7], prefix) && span_u32(words[7], INT32_MAX, &pid))
            *PUSH(*pids, count) = pid;
    }
    buf_fini(&table);
    free(prefix);
    return count;
}

static void list_jobs(const uint32_t *pids, size_t count, bool json, struct buf *out)
{
    if (json) {
        json_open(out, NULL, '{');
        json_integer(out, "version", 1);
        json_open(out, "jobs", '[');
    } else {
        buf_printf(out, "%zu jobs are running; `muster --status PID` shows one:\n", count);
    }
    for (size_t i = 0; i < count; i++) {
        struct buf answer = {0};
        struct error err;
        struct span text = ask(pids[i], 0, &answer, &err) ? buf_span(&answer) : span_of(err.cause);
        char *line = span_dup(span_cut(&text, '\n'));

        if (json) {
            json_open(out, NULL, '{');
            json_integer(out, "pid", pids[i]);
            json_string(out, "diagnosis", line);
            json_close(out, '}');
        } else {
            buf_printf(out, "%8u  %s\n", pids[i], line);
        }
        free(line);
        buf_fini(&answer);
    }
    if (json)
        buf_puts(out, "]}\n");
}

int status_ask(const char *pid, bool json, bool stacks)
{
    uint32_t *pids = NULL;
    size_t count = 0;
    struct buf answer = {0};
    struct error err;
    bool answered = true;

    if (pid)
        answered = option_number(pid, 1, INT32_MAX, PUSH(pids, count), &err) ||
                   fail_at(&err, "--status: ");
    else if ((count = find_jobs(&pids)) == 0)
        answered = fail(&err, "you have no job whose launcher runs on this host");
    if (answered && count == 1)
        answered =
            ask(pids[0], (json ? WANTS_JSON : 0) | (stacks ? WANTS_STACKS : 0), &answer, &err);
    else if (answered)
        list_jobs(pids, count, json, &answer);
    if (answered && !file_write_all(STDOUT_FILENO, buf_span(&answer)))
        answered = fail(&err, "cannot write to stdout: %s", explain(errno));
    buf_fini(&answer);
    free(pids);
    return answered ? 0 : error_print(&err);
}
