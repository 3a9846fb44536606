#include "launcher/report.h"

#include <errno.h>
#include <libgen.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/version.h"

static void add_outcome(struct buf *out, const struct outcome *outcome, const struct error *verdict)
{
    json_integer(out, "status", verdict->status);
    if (!verdict->status) {
        json_string(out, "cause", NULL);
        return;
    }
    json_open(out, "cause", '{');
    json_string(out, "kind", cause_name(outcome ? outcome->cause : CAUSE_START));
    json_string(out, "message", verdict->cause);
    json_string(out, "hint", verdict->hint[0] ? verdict->hint : NULL);
    if (outcome && outcome->rank != NO_RANK) {
        json_integer(out, "world", outcome->world);
        json_integer(out, "rank", outcome->rank);
        json_string(out, "host", roster_host(outcome->roster, outcome->world, outcome->rank));
    }
    json_close(out, '}');
}

static void add_rank(struct buf *out, const struct roster *roster, uint32_t world, uint32_t rank)
{
    const struct rank_record *r = roster_find(roster, world, rank);
    int status = r->wait_status;

    json_open(out, NULL, '{');
    json_integer(out, "world", world);
    json_integer(out, "rank", rank);
    json_string(out, "host", roster_host(roster, world, rank));
    if (r->exited) {
        json_integer(out, "status",
                     WIFSIGNALED(status) ? STATUS_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status));
        json_string(out, "signal", WIFSIGNALED(status) ? signal_name(WTERMSIG(status)) : NULL);
        json_bool(out, "ended_by_muster", r->flags & EXIT_PROVOKED);
        json_seconds(out, "cpu_seconds", r->cpu_us);
        json_integer(out, "peak_memory_bytes", (int64_t)r->peak_bytes);
    } else {
        json_string(out, "status", NULL);
    }
    json_close(out, '}');
}

void report_add_attempt(struct report *r, const struct run *run)
{
    struct error verdict = outcome_verdict(&run->outcome);
    struct buf *out = &r->attempts;

    if (!run->job->options->report)
        return;
    json_open(out, NULL, '{');
    json_integer(out, "restart", run->job->plan->job.restart);
    add_outcome(out, &run->outcome, &verdict);
    json_open(out, "phase_seconds", '{');
    for (enum run_stage stage = RUN_GATHER; stage < RUN_OVER; stage++)
        json_seconds(out, run_stage_name(stage), run_time_in(run, stage));
    json_close(out, '}');
    json_open(out, "ranks", '[');
    for (uint32_t world = 0; world < run->roster.nworlds; world++)
        for (uint32_t rank = 0; rank < run->roster.worlds[world].plan->size; rank++)
            add_rank(out, &run->roster, world, rank);
    json_close(out, ']');
    json_close(out, '}');
}

static bool cannot_write(const struct options *o, struct error *err)
{
    return fail(err, "cannot write the report %s: %s", o->report, explain(errno));
}

bool report_write(const struct report *r, const struct options *o, const struct outcome *outcome,
                  const struct error *verdict, struct error *err)
{
    struct buf out = {0};

    if (!o->report)
        return true;
    json_open(&out, NULL, '{');
    json_integer(&out, "version", 1);
    json_string(&out, "muster", MUSTER_VERSION);
    json_seconds(&out, "started", r->started_ms * 1000);
    json_seconds(&out, "ended", clock_wall_ms() * 1000);
    add_outcome(&out, outcome, verdict);
    json_open(&out, "programs", '[');
    for (size_t i = 0; i < o->apps.count; i++)
        json_strings(&out, NULL, &o->apps.v[i].argv);
    json_close(&out, ']');
    json_open(&out, "attempts", '[');
    buf_add(&out, buf_span(&r->attempts));
    buf_puts(&out, "]}\n");

    bool written = file_replace(o->report, buf_span(&out)) || cannot_write(o, err);
    buf_fini(&out);
    return written;
}

bool report_check(const struct options *o, struct error *err)
{
    struct stat file;

    if (!o->report)
        return true;
    if (stat(o->report, &file) == 0 && !S_ISREG(file.st_mode))
        return fail(err, "the report %s would replace something that is not a file", o->report);

    char *path = xstrdup(o->report);
    bool writable = access(dirname(path), W_OK) == 0 || cannot_write(o, err);
    free(path);
    return writable;
}
