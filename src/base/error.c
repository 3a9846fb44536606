#include "base/error.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/log.h"

bool fail(struct error *e, const char *format, ...)
{
    struct error fresh = {.status = STATUS_MUSTER};
    va_list args;

    va_start(args, format);
    vsnprintf(fresh.cause, sizeof fresh.cause, format, args);
    va_end(args);
    *e = fresh;
    return false;
}

bool hint(struct error *e, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vsnprintf(e->hint, sizeof e->hint, format, args);
    va_end(args);
    return false;
}

bool fail_at(struct error *e, const char *format, ...)
{
    char cause[sizeof e->cause];
    va_list args;

    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    strncat(cause, e->cause, sizeof cause - strlen(cause) - 1);
    memcpy(e->cause, cause, sizeof cause);
    return false;
}

struct error *error_dup(const struct error *e)
{
    return memcpy(xrealloc(NULL, sizeof *e), e, sizeof *e);
}

void error_encode(const struct error *e, struct buf *out)
{
    buf_u8(out, e->status);
    buf_text(out, e->cause);
    buf_text(out, e->hint);
}

void error_decode(struct error *e, struct reader *r)
{
    uint8_t status = reader_u8(r);
    struct span cause = reader_bytes(r);
    struct span advice = reader_bytes(r);

    fail(e, "%.*s", SPAN_ARG(cause));
    hint(e, "%.*s", SPAN_ARG(advice));
    e->status = status;
}

void error_format(const struct error *e, struct buf *out)
{
    if (e->cause[0])
        log_line(out, "", e->cause);
    if (e->hint[0])
        log_line(out, "hint: ", e->hint);
}

int error_print(const struct error *e)
{
    struct buf text = {0};

    error_format(e, &text);
    fputs(buf_string(&text), stderr);
    buf_fini(&text);
    return e->status;
}

const char *explain(int errnum)
{
    static _Thread_local char text[64];
    struct rlimit limit;

    if (errnum == EMFILE && getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        snprintf(text, sizeof text, "too many open files (`ulimit -Hn` allows %llu)",
                 (unsigned long long)limit.rlim_max);
        return text;
    }
    if (errnum == EAGAIN)
        return "too many processes (the limit is `ulimit -u`, or the container's pids.max)";
    if (errnum == ENOMEM)
        return "out of memory (the limit is `ulimit -v`, or the host's own)";
    if (errnum == E2BIG)
        return "the arguments and environment are too long (the limit is `getconf ARG_MAX`)";
    return strerror(errnum);
}

const char *signal_name(int number)
{
    static const char *const names[] = {
        [SIGHUP] = "SIGHUP",   [SIGINT] = "SIGINT",   [SIGQUIT] = "SIGQUIT", [SIGILL] = "SIGILL",
        [SIGTRAP] = "SIGTRAP", [SIGABRT] = "SIGABRT", [SIGBUS] = "SIGBUS",   [SIGFPE] = "SIGFPE",
        [SIGKILL] = "SIGKILL", [SIGUSR1] = "SIGUSR1", [SIGSEGV] = "SIGSEGV", [SIGUSR2] = "SIGUSR2",
        [SIGPIPE] = "SIGPIPE", [SIGALRM] = "SIGALRM", [SIGTERM] = "SIGTERM", [SIGXCPU] = "SIGXCPU",
        [SIGXFSZ] = "SIGXFSZ", [SIGURG] = "SIGURG",   [SIGSYS] = "SIGSYS",
    };
    static char text[24];

    if (number > 0 && (size_t)number < LENGTH(names) && names[number])
        return names[number];
    snprintf(text, sizeof text, "signal %d", number);
    return text;
}

const char *describe_wait_status(int status)
{
    static char text[96];

    if (WIFSIGNALED(status))
        snprintf(text, sizeof text, "was killed by %s (%s)", signal_name(WTERMSIG(status)),
                 strsignal(WTERMSIG(status)));
    else
        snprintf(text, sizeof text, "exited with status %d", WEXITSTATUS(status));
    return text;
}
