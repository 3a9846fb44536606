#include "launcher/joiner_status.h"

#include <unistd.h>

#include "base/json.h"
#include "base/procfs.h"
#include "base/text.h"

/* Returns the phase, as node 0 names them. */
static const char *describe(const struct joiner_status *s, uint32_t running, struct buf *out)
{
    const struct join *join = s->join;
    struct process_stat daemon;

    if (!s->has_place) {
        buf_printf(out, "waiting for a place in the job at %s:%u", join->host, join->port);
        return "join";
    }
    buf_printf(out, "joined the job at %s:%u; ", join->host, join->port);
    if (s->outcome->daemon && process_stat(s->outcome->daemon, &daemon) && daemon.state == 'T') {
        buf_printf(out, "this host's musterd, pid %d, is stopped", s->outcome->daemon);
        return "stopped";
    }
    buf_printf(out, "%u rank%s running on this host", running, plural(running));
    return running ? "run" : "launch";
}

static void add_way_to_whole_job(struct buf *out)
{
    struct found_job *jobs;
    size_t count = status_find_jobs(NULL, &jobs);

    for (const struct found_job *job = jobs; job < jobs + count; job++)
        if (job->joined && job->local_pid == (uint32_t)getpid() && job->pid != job->local_pid)
            buf_printf(out, ", as `muster --status --job %u` does here", job->pid);
    free(jobs);
}

static void answer(void *ctx, struct status_request *request, uint8_t wants)
{
    const struct joiner_status *s = ctx;
    uint32_t running = s->has_place ? s->outcome->running : 0;
    uint32_t restart = MAX(MAX(s->join->attempts, s->outcome->attempts), 1) - 1;
    struct buf line = {0}, text = {0};
    const char *phase = describe(s, running, &line);

    if (restart)
        buf_printf(&line, " (restart %u)", restart);
    if (wants & WANTS_JSON) {
        json_open(&text, NULL, '{');
        json_integer(&text, "version", 1);
        json_integer(&text, "pid", getpid());
        json_string(&text, "diagnosis", buf_string(&line));
        json_string(&text, "phase", phase);
        json_integer(&text, "restart", restart);
        json_string(&text, "node_0", s->join->host);
        json_integer(&text, "local_ranks", running);
        json_close(&text, '}');
    } else {
        text_printable(&text, buf_span(&line));
        buf_puts(&text, "\n`muster --status` on node 0 shows the whole job");
        add_way_to_whole_job(&text);
    }
    buf_u8(&text, '\n');
    status_reply(request, span_is(span_of(phase), "run"), buf_span(&text));
    buf_fini(&line);
    buf_fini(&text);
}

void joiner_status_start(struct joiner_status *s, struct loop *loop, const struct join *join,
                         const struct join_outcome *outcome)
{
    *s = (struct joiner_status){join, outcome};
    status_server_start(&s->server, loop, answer, s);
}
