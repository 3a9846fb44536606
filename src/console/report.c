#include "console/report.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/version.h"
#include "blame/verdict.h"
#include "plan/this_host.h"
#include "status/history.h"

static void add_text(struct buf *out, const char *key, struct span text)
{
    char *string = span_dup(text);

    json_string(out, key, text.len ? string : NULL);
    free(string);
}

static void add_death(struct buf *out, const struct observation *f)
{
    static const char *const oom[] = {[OOM_NO] = "no", [OOM_LIKELY] = "likely", [OOM_YES] = "yes"};
    const struct death_details *d = &f->death;

    json_integer(out, "pid", d->pid);
    add_text(out, "last_words", d->words);
    add_text(out, "core_file", d->core_kind == CORE_FILE ? d->core : NO_BYTES);
    json_string(out, "oom_killed", oom[d->oom]);
}

static void add_failed_rank(struct buf *out, const struct blame *blame, const struct observation *o)
{
    world_json(out, o->world);
    json_integer(out, "rank", o->rank);
    json_string(out, "host", blame->evidence->ranks->hosts->v[o->host].name);
    if (o->details)
        add_death(out, o);
}

static void add_culprit(struct buf *out, const struct blame *blame)
{
    add_failed_rank(out, blame, blame->culprit);
    if (!blame->culprit->details)
        return;
    json_open(out, "candidates", '[');
    for (size_t i = 0; i < blame->ncandidates; i++) {
        json_open(out, NULL, '{');
        add_failed_rank(out, blame, blame->candidates[i]);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void add_outcome(struct buf *out, const struct blame *blame, const struct error *verdict)
{
    json_integer(out, "status", verdict->status);
    if (!verdict->status) {
        json_string(out, "cause", NULL);
        return;
    }
    json_open(out, "cause", '{');
    json_string(out, "kind", cause_name(blame ? blame->cause : CAUSE_START));
    json_string(out, "message", verdict->cause);
    json_string(out, "hint", verdict->hint[0] ? verdict->hint : NULL);
    if (blame && blame->culprit && blame->culprit->rank != NO_RANK)
        add_culprit(out, blame);
    json_close(out, '}');
}

static void add_rank(struct buf *out, const struct evidence *evidence, const struct world_record *w,
                     uint32_t rank)
{
    const struct rank_record *r = &w->ranks[rank];
    const struct observation *failure = evidence_find(evidence, w->plan->index, rank);
    int status = r->wait_status;

    json_open(out, NULL, '{');
    world_json(out, w->plan->index);
    json_integer(out, "rank", rank);
    json_string(out, "host", rank_table_host(evidence->ranks, w, rank));
    if (failure && failure->details)
        add_death(out, failure);
    else if (r->pid)
        json_integer(out, "pid", r->pid);
    if (r->state == RANK_EXITED) {
        json_integer(out, "status",
                     WIFSIGNALED(status) ? STATUS_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status));
        json_string(out, "signal", WIFSIGNALED(status) ? signal_name(WTERMSIG(status)) : NULL);
        json_bool(out, "ended_by_muster", r->flags & EXIT_PROVOKED);
        json_bool(out, "killed_after_grace", r->flags & EXIT_OUTSTAYED);
        json_seconds(out, "cpu_seconds", r->cpu_us);
        json_integer(out, "peak_memory_bytes", (int64_t)r->peak_bytes);
    } else {
        json_string(out, "status", NULL);
    }
    json_close(out, '}');
}

void rank_reports_add(struct rank_reports *r, const struct evidence *evidence,
                      const struct world_record *w)
{
    bool helpers = world_is_helpers(w->plan);

    while (!helpers && r->count <= w->plan->index)
        PUSH(r->worlds, r->count);
    for (uint32_t rank = 0; rank < w->plan->size; rank++)
        add_rank(helpers ? &r->helpers : &r->worlds[w->plan->index], evidence, w, rank);
}

void rank_reports_fini(struct rank_reports *r)
{
    for (size_t i = 0; i < r->count; i++)
        buf_fini(&r->worlds[i]);
    free(r->worlds);
    buf_fini(&r->helpers);
    buf_fini(&r->stacks);
}

void report_fini(struct report *r)
{
    buf_fini(&r->attempts);
}

void report_add_attempt(struct report *r, uint32_t restart, const struct blame *blame,
                        const struct phase_time *phases, size_t nphases,
                        const struct rank_reports *ranks, const struct strv *spares)
{
    struct error verdict = verdict_of(blame);
    struct buf *out = &r->attempts;

    json_open(out, NULL, '{');
    json_integer(out, "restart", restart);
    add_outcome(out, blame, &verdict);
    attempt_hosts_json(blame->evidence->ranks, spares, out);
    if (ranks->stacks.len)
        buf_printf(out, ", \"stacks\": %.*s", SPAN_ARG(ranks->stacks));
    json_open(out, "phase_seconds", '{');
    for (size_t i = 0; i < nphases; i++)
        json_seconds(out, phases[i].name, phases[i].us);
    json_close(out, '}');
    json_open(out, "ranks", '[');
    for (size_t i = 0; i < ranks->count; i++) {
        buf_puts(out, i ? ", " : "");
        buf_add(out, buf_span(&ranks->worlds[i]));
    }
    json_close(out, ']');
    json_open(out, "helpers", '[');
    buf_add(out, buf_span(&ranks->helpers));
    json_close(out, ']');
    json_close(out, '}');
}

void report_format(const struct report *r, const struct apps *apps, const struct blame *blame,
                   const struct error *verdict, struct buf *out)
{
    json_open(out, NULL, '{');
    json_integer(out, "version", 1);
    json_string(out, "muster", MUSTER_VERSION);
    json_seconds(out, "started", r->started_ms * 1000);
    json_seconds(out, "ended", clock_wall_ms() * 1000);
    add_outcome(out, blame, verdict);
    json_open(out, "programs", '[');
    for (size_t i = 0; i < apps->count; i++)
        json_strings(out, NULL, &apps->v[i].argv);
    json_close(out, ']');
    sick_hosts_json(r->sick, out);
    json_open(out, "attempts", '[');
    buf_add(out, buf_span(&r->attempts));
    buf_puts(out, "]}\n");
}

static bool cannot_write(const char *path, struct error *err)
{
    return fail(err, "cannot write the report %s: %s", path, explain(errno));
}

static bool is_written_through(const char *path)
{
    struct stat file;

    return lstat(path, &file) == 0 && !S_ISREG(file.st_mode);
}

void report_name(char **path)
{
    struct stat file;
    bool has_slash = (*path)[strlen(*path) - 1] == '/';
    time_t now = time(NULL);
    char date[32];

    if (has_slash)
        file_make_directories(*path); /* report_check explains a failure */
    else if (stat(*path, &file) < 0 || !S_ISDIR(file.st_mode))
        return;
    strftime(date, sizeof date, "%Y%m%d-%H%M%S", localtime(&now));

    /* The last number tells apart containers that share a host name and have the same pid. */
    char *name = xformat("%s%s%s-%s-%d-%06u.json", *path, has_slash ? "" : "/", date,
                         plan_own_name(), getpid(), (unsigned)(clock_us() % 1000000));
    free(*path);
    *path = name;
}

bool report_check(const char *path, struct error *err)
{
    if (is_written_through(path))
        return report_stream(path) >= 0 || access(path, W_OK) == 0 || errno == ENOENT ||
               cannot_write(path, err);

    char *copy = xstrdup(path);
    bool writable = access(dirname(copy), W_OK) == 0 || cannot_write(path, err);
    free(copy);
    return writable;
}

int report_stream(const char *path)
{
    struct stat named, ours;

    if (!is_written_through(path) || stat(path, &named) < 0)
        return -1;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (fstat(fd, &ours) == 0 && ours.st_dev == named.st_dev && ours.st_ino == named.st_ino)
            return fd;
    return -1;
}

bool report_save(const char *path, struct span text, struct error *err)
{
    int stream = report_stream(path);

    if (stream >= 0)
        return file_write_all(stream, text) || cannot_write(path, err);
    if (!is_written_through(path))
        return file_replace(path, text) || cannot_write(path, err);

    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY | O_CLOEXEC, 0666);
    bool written = (fd >= 0 && file_write_all(fd, text)) || cannot_write(path, err);
    return fd >= 0 && close(fd) < 0 && written ? cannot_write(path, err) : written;
}
