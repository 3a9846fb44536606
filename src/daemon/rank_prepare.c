#include "daemon/rank_prepare.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/env.h"
#include "daemon/heartbeat.h"
#include "daemon/pmi_server.h"
#include "daemon/rank_exit.h"

static int open_stdin(const struct rank *r)
{
    struct host_world *w = r->world;
    const struct job_config *config = &w->job->config;

    if (w->plan->index || config->is_task)
        return w->host->no_input >= 0 ? w->host->no_input : stdin_open_empty();
    if (config->shares_stdin)
        return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3);
    if (config->stdin_rank == r->rank || config->stdin_rank == ALL_RANKS)
        return stdin_feed_open(&w->input, r->rank);
    return stdin_open_empty();
}

/* A pool gives a host that has run short fewer jobs at once, and runs this one again. */
void rank_prepare_explain(const struct starter *s, int errnum, struct error *err)
{
    const struct host_world *w = s->world;

    program_explain(&s->program, w->host->name, errnum, err);
    if (w->host->config.pooled && program_error_is_shortage(errnum))
        message_send(w->host->tree, &(struct message){.type = MSG_SHORTAGE, .world = w->plan->id});
}

static bool open_descriptors(struct rank *r, bool terminal, int fds[4])
{
    struct host_world *w = r->world;
    const struct job_config *config = &w->job->config;

    return (fds[0] = open_stdin(r)) >= 0 &&
           (fds[1] = streams_open(&w->streams, MSG_STDOUT, r->rank, terminal)) >= 0 &&
           (fds[2] = config->merge_stderr ? fds[1]
                                          : streams_open(&w->streams, MSG_STDERR, r->rank,
                                                         config->stderr_is_terminal)) >= 0 &&
           (fds[3] = pmi_server_connect(r)) >= 0;
}

void rank_prepare_close(const struct starter *s, const int fds[4])
{
    for (int i = 0; i < 4; i++)
        if (fds[i] >= 0 && fds[i] != s->no_input && (i != 2 || fds[2] != fds[1]))
            close(fds[i]);
}

static bool assign_cpus(struct starter *s, const struct rank *r, struct starting_rank *out,
                        struct error *err)
{
    const struct host_world *w = r->world;
    struct strv *env = &s->program.env.env;
    struct buf text = {0};
    struct affinity own = {0};

    if (!affinity_assign(&s->affinity, (uint32_t)(r - w->ranks), world_pin(w->plan, r->rank), &own,
                         env, err))
        return fail_at(err, "cannot place %s on %s: ", rank_name(w->plan->index, r->rank),
                       w->host->name);
    if (world_binding(w)->report) {
        buf_printf(&text, "%s on %s ", rank_name(w->plan->index, r->rank), w->host->name);
        affinity_describe(&s->affinity, &own, env, &text);
        job_notice(w->job, buf_string(&text));
        buf_fini(&text);
    }
    free(out->affinity);
    out->affinity = own.bound || own.memory.policy ? NEW(struct affinity) : NULL;
    if (out->affinity)
        *out->affinity = own;
    if (own.bound) {
        out->how.cpus = out->affinity->cpus.words;
        out->how.cpus_size = sizeof own.cpus;
    }
    return true;
}

/* muster's own executable, run as muster-rank, gives the debugger a terminal. */
static void run_under_debugger(struct starter *s, struct spawn *how)
{
    struct strv *argv = &s->debug_command;

    strv_add_all(argv, (char *[]){"muster-rank", "--on-terminal", "--", NULL});
    strv_add_all(argv, s->world->job->config.debugger.v);
    strv_add(argv, how->path);
    strv_add_all(argv, how->argv + 1);
    how->path = "/proc/self/exe";
    how->argv = argv->v;
}

bool rank_prepare(struct starter *s, struct rank *r, struct starting_rank *out, struct error *err)
{
    const struct host_world *w = r->world;
    struct program *p = &s->program;

    s->facts[FACT_RANK] = r->rank;
    s->facts[FACT_LOCAL_RANK] = (uint32_t)(r - w->ranks);
    out->how = (struct spawn){.kind = SPAWN_RANK,
                              .path = p->path,
                              .argv = p->argv.v,
                              .fds = {-1, -1, -1, -1},
                              .directory = p->directory,
                              .limits = &s->limits,
                              .ignore_sigpipe = w->job->config.survive,
                              .hold = w->job->config.hold && w->plan->index == 0};
    if (!assign_cpus(s, r, out, err))
        return false;
    if (w->job->config.as_torchrun && w->plan->index == 0)
        out->how.argv = rank_arguments(&p->argv, s->facts[FACT_LOCAL_RANK], &out->argv);
    if (w->job->config.debugger.count && w->plan->index == 0 &&
        r->rank == w->job->config.stdin_rank)
        run_under_debugger(s, &out->how);
    r->links_mpi = s->library != MPI_NONE;
    r->starting = true;

    bool terminal = streams_want_terminal(&w->streams, s->library == MPI_OPEN_MPI);
    if (!open_descriptors(r, terminal, out->how.fds)) {
        rank_prepare_explain(s, errno, err);
        rank_prepare_close(s, out->how.fds);
        return false;
    }
    if (terminal && !isatty(out->how.fds[1])) { /* Open MPI 5's name, and the older one */
        env_default(&p->env.env, "OMPI_MCA_ompi_stream_buffering", "1");
        env_default(&p->env.env, "OMPI_MCA_ess_base_stream_buffering", "1");
    }
    heartbeat_name_file(r, &p->env.env);

    char *error_file = s->names_error_files ? rank_error_file_entry(r) : NULL;
    out->how.envp = rank_env_pack(&p->env, s->facts, error_file, &out->env);
    free(error_file);
    return true;
}
