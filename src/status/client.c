#include "status/client.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/procfs.h"
#include "cli/option.h"

/* How long the launcher may take to answer. Its own wait for the hosts is shorter. */
enum { ANSWER_SECONDS = 10, STACKS_SECONDS = 45 };

static bool ask(uint32_t pid, struct status_question question, struct buf *answer,
                struct error *err)
{
    bool is_slow = question.wants & WANTS_STACKS || question.profile_ms;
    struct timeval patience = {.tv_sec = question.profile_ms / 1000 +
                                         (is_slow ? STACKS_SECONDS : ANSWER_SECONDS)};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un name;
    socklen_t size = status_socket_name(&name, pid);
    struct process_stat launcher;
    ssize_t count = -1;

    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    if (connect(fd, (struct sockaddr *)&name, size) < 0 || !status_peer_is_us(fd)) {
        fail(err, "no job of yours has a launcher with pid %u on this host", pid);
    } else if (process_stat((pid_t)pid, &launcher) && launcher.state == 'T') {
        fail(err, "the launcher with pid %u is stopped; `fg` or SIGCONT resumes it", pid);
    } else {
        status_question_send(fd, question);
        while ((count = buf_read(answer, fd, 65536)) > 0)
            continue;
        fail(err, "the launcher with pid %u did not answer", pid);
    }
    close(fd);
    return count == 0 && answer->len;
}

/* Finds this user's launchers by their listening sockets, and returns how many there are. */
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
        struct span text = ask(pids[i], (struct status_question){0}, &answer, &err)
                               ? buf_span(&answer)
                               : span_of(err.cause);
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

static bool is_ready(uint32_t pid)
{
    struct buf answer = {0};
    struct error ignored;
    bool ready = ask(pid, (struct status_question){.wants = WANTS_READY}, &answer, &ignored) &&
                 answer.ptr[0] == 1;

    buf_fini(&answer);
    return ready;
}

static int ask_and_print(const char *pid, struct status_question question)
{
    uint8_t wants = question.wants;
    uint32_t *pids = NULL;
    size_t count = 0;
    struct buf answer = {0};
    struct error err;
    bool answered = true, ready = true;

    if (pid)
        answered = option_number(pid, 1, INT32_MAX, PUSH(pids, count), &err) ||
                   fail_at(&err, "--status: ");
    else if ((count = find_jobs(&pids)) == 0)
        answered = fail(&err, "you have no job whose launcher runs on this host");
    if (answered && count == 1)
        answered = ask(pids[0], question, &answer, &err);
    else if (answered)
        list_jobs(pids, count, wants & WANTS_JSON, &answer);
    if (answered && count == 1 && wants & WANTS_READY) {
        ready = answer.ptr[0] == 1;
        buf_consume(&answer, (uint8_t)answer.ptr[0] <= 1);
    }
    for (size_t i = 0; count > 1 && wants & WANTS_READY && i < count; i++)
        ready &= is_ready(pids[i]);
    if (answered && !file_write_all(STDOUT_FILENO, buf_span(&answer)))
        answered = fail(&err, "cannot write to stdout: %s", explain(errno));
    buf_fini(&answer);
    free(pids);
    return answered ? !ready : error_print(&err);
}

int status_ask(const char *pid, uint8_t wants)
{
    return ask_and_print(pid, (struct status_question){.wants = wants});
}

int status_ask_profile(const char *pid, bool json, uint32_t profile_ms)
{
    return ask_and_print(
        pid, (struct status_question){.wants = json ? WANTS_JSON : 0, .profile_ms = profile_ms});
}
