#include "daemon/guest_command.h"

#include <errno.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/before_exec.h"
#include "base/env.h"
#include "base/file.h"
#include "base/log.h"
#include "base/status.h"
#include "rank/cpus.h"
#include "rank/program.h"

/* With these, a command could join the rank's MPI or PyTorch world in its place, or speak for it.
 */
static const char wiring[] =
    "PMI_FD PMI_PORT PMI_ID PMI_RANK PMI_SIZE PMI_SPAWNED PMIX_NAMESPACE PMIX_RANK PMIX_SERVER_* "
    "OMPI_MCA_schizo OMPI_COMM_WORLD_SIZE MASTER_ADDR MASTER_PORT TORCHELASTIC_USE_AGENT_STORE "
    "TORCHELASTIC_ERROR_FILE MUSTER_HEARTBEAT";

/* Reads the variables that the rank's process started with, which include those that a wrapper set
 * before its exec. Returns false if a library such as setproctitle has overwritten them. */
static bool read_variables(pid_t pid, struct strv *env)
{
    struct buf text = {0};
    char *path = xformat("/proc/%d/environ", pid);

    file_read(path, TEXT_FILE_MAX, &text);
    for (struct span rest = buf_span(&text), entry; rest.len;)
        if (span_has(entry = span_cut(&rest, '\0'), '='))
            strv_add_take(env, span_dup(entry));
    return env_get(env, "MUSTER_RANK");
}

static void take_cpus_of(pid_t pid)
{
    struct cpus cpus = {0};

    if (sched_getaffinity(pid, sizeof cpus, cpus.words) == 0)
        sched_setaffinity(0, sizeof cpus, cpus.words);
}

void guest_command_exec(const struct guest_command *command)
{
    const struct rank *rank = command->rank;
    const struct host_world *w = rank->world;
    struct strv own = {0}, env = {0};
    struct program job;
    struct error err;
    struct rlimit files;
    sigset_t none;

    setsid();
    if (command->on_terminal)
        ioctl(STDIN_FILENO, TIOCSCTTY, 0);
    program_init(&job, &w->job->config, &w->plan->apps.v[rank->app], NULL);
    env_set(&job.env.env, "MUSTER_HOSTNAME", w->host->name);

    bool has_own = !command->is_for_host && read_variables(rank->child.pid, &own);
    if (!has_own && !command->is_for_host)
        notice("rank %u has overwritten its variables, so the command gets only the job's",
               rank->rank);

    const struct strv *from = has_own ? &own : &job.env.env;
    for (size_t i = 0; i < from->count; i++)
        if (!span_among(env_name(from->v[i]), wiring))
            strv_add(&env, from->v[i]);
    if (command->on_terminal && command->term)
        env_set(&env, "TERM", command->term);
    if (chdir(xformat("/proc/%d/cwd", rank->child.pid)) < 0)
        notice("cannot enter the directory of rank %u: %s", rank->rank, explain(errno));
    if (!command->is_for_host)
        take_cpus_of(rank->child.pid);
    if (prlimit(rank->child.pid, RLIMIT_NOFILE, NULL, &files) == 0) /* a daemon's is raised */
        setrlimit(RLIMIT_NOFILE, &files);
    before_exec_apply_limits(&w->job->config.limits);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    environ = env.v;
    execvp(command->argv.v[0], command->argv.v);

    int error = errno;
    fail(&err, "cannot run %s: %s", command->argv.v[0], explain(error));
    err.status = error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    _exit(error_print(&err));
}
