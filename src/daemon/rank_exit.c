#include "daemon/rank_exit.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "blame/words.h"
#include "daemon/last_words.h"
#include "rank/crash.h"

enum { ERROR_FILE_MAX = 1 << 18 };

/* PREFIX and then the path of the rank's error file, for the caller to free; or NULL if it has
 * none.
 */
static char *error_file(const struct rank *r, const char *prefix)
{
    const char *directory = r->world->shared_memory;

    return directory ? xformat("%s%s/error-%u.json", prefix, directory, r->rank) : NULL;
}

char *rank_error_file_entry(const struct rank *r)
{
    return error_file(r, ERROR_FILE_VARIABLE "=");
}

static uint32_t age(uint64_t then_ms, uint64_t now_ms)
{
    return (uint32_t)MIN(now_ms - MIN(then_ms, now_ms), UINT32_MAX);
}

/* The file is in /dev/shm, so reading it cannot block. */
static bool read_error_file(const struct rank *r, struct death_details *d, struct buf *text)
{
    char *path = error_file(r, "");
    int fd = path ? open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC) : -1;
    struct buf json = {0}, traceback = {0};
    struct stat file;

    if (fd >= 0 && fstat(fd, &file) == 0 && buf_read(&json, fd, ERROR_FILE_MAX) > 0) {
        error_file_parse(buf_span(&json), &traceback);
        words_condense(buf_span(&traceback), text);
        d->reads_as_error = true;
        d->age_ms = age((uint64_t)(file.st_mtim.tv_sec * 1000 + file.st_mtim.tv_nsec / 1000000),
                        clock_wall_ms());
    }
    if (fd >= 0)
        close(fd);
    buf_fini(&json);
    buf_fini(&traceback);
    free(path);
    return text->len;
}

/* LAMMPS and many Fortran programs print their error on stdout, as one of its last few lines. */
static bool read_stdout(const struct last_words *words, struct buf *text)
{
    enum { LINES_SEARCHED = 5 };
    struct buf lines = {0};
    bool found = false;

    last_lines(buf_span(&words->stdout_tail), LINES_SEARCHED, &lines);
    for (struct span rest = buf_span(&lines); rest.len && !found;) {
        struct span from_here = rest;

        if ((found = words_read_as_error(span_cut(&rest, '\n'))))
            buf_add(text, from_here);
    }
    buf_fini(&lines);
    return found;
}

static void read_streams(const struct rank *r, struct death_details *d, struct buf *text)
{
    struct streams *streams = &r->world->streams;

    if (!r->provoked)
        streams_catch_up(streams, r->rank);

    const struct last_words *words = last_words_of(&streams->last_words, r->rank);
    uint64_t now = loop_now(streams->loop);

    if (!words)
        return;
    words_condense(buf_span(&words->stderr_tail), text);
    d->chose_to_abort = words_tell_of_own_abort(buf_span(&words->stderr_tail));
    d->reads_as_error = words->has_error && now - words->error_ms <= RECENT_MS &&
                        words_read_as_error(buf_span(text));
    d->age_ms = age(d->reads_as_error ? words->error_ms : words->stderr_ms, now);
    if (!d->reads_as_error && now - words->stdout_ms <= RECENT_MS && read_stdout(words, text)) {
        d->reads_as_error = true;
        d->age_ms = age(words->stdout_ms, now);
    }
}

static void find_words(const struct rank *r, struct death_details *d, struct buf *words)
{
    struct buf text = {0}, lines = {0};

    if (!read_error_file(r, d, &text))
        read_streams(r, d, &text);
    last_lines(buf_span(&text), LAST_LINES_MAX, &lines);
    tail_add(words, buf_span(&lines), LAST_WORDS_MAX);
    d->words = buf_span(words);
    buf_fini(&text);
    buf_fini(&lines);
}

static void find_core(const struct rank *r, struct death_details *d, struct buf *name)
{
    const char *launched_in = r->world->job->config.directory;
    const char *named = r->world->plan->apps.v[r->app].directory;
    char *directory = named ? file_resolve(launched_in, named) : xstrdup(launched_in);
    int status = (int)r->exit.wait_status;
    struct rlimit limit;

    if (WIFSIGNALED(status) && WCOREDUMP(status))
        d->core_kind = core_locate("", r->group, WTERMSIG(status), directory, name);
    else if (getrlimit(RLIMIT_CORE, &limit) == 0 && limit.rlim_cur == 0)
        d->core_kind = CORE_DISABLED;
    d->core = (struct span){buf_string(name), MIN(name->len, CORE_NAME_MAX)};
    free(directory);
}

/* A wrapper's shell passes its program's SIGKILL on as a status. */
static bool may_be_oom(int status)
{
    return WIFSIGNALED(status) ? WTERMSIG(status) == SIGKILL
                               : WEXITSTATUS(status) == STATUS_SIGNAL + SIGKILL;
}

/* A rank that muster ended gets details only if it had printed an error, since it may then be the
 * true first cause. */
static void explain_death(struct rank *r, struct buf *out)
{
    struct death_details d = {(uint32_t)r->group};
    struct buf words = {0}, core = {0};

    find_words(r, &d, &words);
    if (!r->provoked)
        find_core(r, &d, &core);
    if (!r->provoked && may_be_oom((int)r->exit.wait_status)) {
        d.oom = oom_judge("", &r->world->oom_kills);
        r->world->host->oom_kills_valid_until_ms = 0; /* or the next world would count it again */
    }
    if (!r->provoked || d.reads_as_error)
        death_encode(&d, out);
    buf_fini(&words);
    buf_fini(&core);
}

void rank_exit_send(struct rank *r)
{
    const struct host_world *w = r->world;
    struct rank_exit e = r->exit;
    struct buf details = {0};

    if (exit_is_failure(&e))
        explain_death(r, &details);
    e.details = buf_span(&details);
    message_send(w->host->tree, &(struct message){MSG_EXIT, w->plan->id, .exit = e});
    buf_fini(&details);
}
