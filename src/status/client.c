#include "status/client.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"

/* How long the launcher may take to answer. Its own wait for the hosts is shorter. */
enum { ANSWER_SECONDS = 10, STACKS_SECONDS = 45 };

static uint32_t pid_of(const struct found_job *job)
{
    return job->local_pid ? job->local_pid : job->pid;
}

static bool ask(const struct found_job *job, struct status_question question, struct buf *answer,
                struct error *err)
{
    bool is_slow = question.wants & WANTS_STACKS || question.profile_ms;
    uint32_t seconds = question.profile_ms / 1000 + (is_slow ? STACKS_SECONDS : ANSWER_SECONDS);
    char joiner[12];
    ssize_t count;

    if (!found_job_is_awake(job, err))
        return false;
    snprintf(joiner, sizeof joiner, "%u", job->local_pid);

    /* A joiner answers even while node 0 cannot, which a readiness probe relies on. */
    int fd = status_connect(job->joined && !is_slow ? joiner : job->socket, seconds);
    if (fd < 0)
        return fail(err, "no job of yours has a launcher with pid %u on this host", pid_of(job));
    status_question_send(fd, question);
    while ((count = buf_read(answer, fd, 65536)) > 0)
        continue;
    close(fd);
    return (count == 0 && answer->len) ||
           fail(err, "the launcher with pid %u did not answer", pid_of(job));
}

static void list_jobs(const struct found_job *jobs, size_t count, bool json, struct buf *out)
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
        struct span text = ask(&jobs[i], (struct status_question){0}, &answer, &err)
                               ? buf_span(&answer)
                               : span_of(err.cause);
        char *line = span_dup(span_cut(&text, '\n'));

        if (json) {
            json_open(out, NULL, '{');
            json_integer(out, "pid", pid_of(&jobs[i]));
            json_string(out, "diagnosis", line);
            json_close(out, '}');
        } else {
            buf_printf(out, "%8u  %s\n", pid_of(&jobs[i]), line);
        }
        free(line);
        buf_fini(&answer);
    }
    if (json)
        buf_puts(out, "]}\n");
}

static bool is_ready(const struct found_job *job, uint8_t wants)
{
    struct buf answer = {0};
    struct error ignored;
    bool ready =
        ask(job, (struct status_question){.wants = wants}, &answer, &ignored) && answer.ptr[0] == 1;

    buf_fini(&answer);
    return ready;
}

bool status_has_started(pid_t pid)
{
    struct found_job job = {.pid = (uint32_t)pid};

    snprintf(job.socket, sizeof job.socket, "%d", pid);
    return is_ready(&job, WANTS_READY | WANTS_STARTED);
}

/* A job that the user named by its launcher's pid or its batch id is shown whole, even on a host
 * that joined it. */
static size_t find_named(const char *name, struct found_job **jobs)
{
    size_t count = status_find_jobs(name, jobs);
    uint32_t pid;

    if (!found_jobs_are_one(*jobs, count))
        return count;
    (*jobs)->joined &= span_u32(span_of(name), INT32_MAX, &pid) && pid == (*jobs)->local_pid;
    return 1;
}

static int ask_and_print(const char *name, struct status_question question)
{
    uint8_t wants = question.wants;
    struct found_job *jobs;
    size_t count = (name ? find_named : status_find_jobs)(name, &jobs);
    struct buf answer = {0};
    struct error err;
    bool answered = true, ready = true;

    if (count == 0)
        answered = status_explain_no_job(name, &err);
    else if (count == 1)
        answered = ask(jobs, question, &answer, &err);
    else
        list_jobs(jobs, count, wants & WANTS_JSON, &answer);
    if (answered && count == 1 && wants & WANTS_READY) {
        ready = answer.ptr[0] == 1;
        buf_consume(&answer, (uint8_t)answer.ptr[0] <= 1);
    }
    for (size_t i = 0; count > 1 && wants & WANTS_READY && i < count; i++)
        ready &= is_ready(&jobs[i], WANTS_READY);
    if (answered && !file_write_all(STDOUT_FILENO, buf_span(&answer)))
        answered = fail(&err, "cannot write to stdout: %s", explain(errno));
    buf_fini(&answer);
    free(jobs);
    return answered ? !ready : error_print(&err);
}

int status_ask(const char *job, uint8_t wants)
{
    return ask_and_print(job, (struct status_question){.wants = wants});
}

int status_ask_profile(const char *job, bool json, uint32_t profile_ms)
{
    return ask_and_print(
        job, (struct status_question){.wants = json ? WANTS_JSON : 0, .profile_ms = profile_ms});
}
