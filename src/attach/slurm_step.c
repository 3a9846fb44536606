#include "attach/slurm_step.h"

#include <ctype.h>
#include <unistd.h>

#include "base/env.h"
#include "base/spawn.h"

/* muster need not be installed on the job's hosts, so the step runs the file of a daemon there. */
static const char run_daemons_file[] =
    "for p in /proc/[0-9]*; do"
    " if [ -O $p ] && { read -r name <$p/comm; } 2>/dev/null && [ \"$name\" = musterd ];"
    " then exec $p/exe \"$@\"; fi; "
    "done; "
    "echo \"muster: no ranks run on the first host of Slurm job $SLURM_JOB_ID\" >&2; exit 125";

/* Returns the plain id of JOB, which differs for an array's task such as 12_3; or NULL. */
static char *find_running(const char *job)
{
    char *query[] = {"squeue",      "--noheader", "--me",      "--states=RUNNING",
                     "--format=%A", "--jobs",     (char *)job, NULL};
    struct buf answer = {0};
    uint32_t id;
    bool found = isdigit((unsigned char)job[0]) && process_capture(query, environ, &answer) &&
                 span_u32(span_trim(buf_span(&answer)), UINT32_MAX, &id);

    buf_fini(&answer);
    return found ? xformat("%u", id) : NULL;
}

void slurm_step_become(const char *job, char *const *argv, bool reads_stdin, bool on_terminal)
{
    char *id = find_running(job);
    struct strv srun = {0}, env = {0};

    if (!id)
        return;
    /* Another allocation's variables and the user's defaults for srun would shape the step. */
    for (char **entry = environ; *entry; entry++)
        if (!span_among(env_name(*entry), "SLURM_* SRUN_*") ||
            span_among(env_name(*entry), "SLURM_CONF* SLURM_CLUSTERS SLURM_JWT"))
            strv_add(&env, *entry);
    env_set(&env, SLURM_STEP_VARIABLE, id);
    strv_add_words(&srun,
                   SPAN("srun --overlap --nodes=1 --ntasks=1 --relative=0 --mpi=none --quiet "
                        "--disable-status --export=ALL --chdir=/ --job-name=muster-visit"));
    if (on_terminal || !reads_stdin)
        strv_add(&srun, on_terminal ? "--pty" : "--input=none");
    strv_add_all(&srun,
                 (char *[]){"--jobid", id, "/bin/sh", "-c", (char *)run_daemons_file, "sh", NULL});
    strv_add_all(&srun, argv + 1);
    execvpe(srun.v[0], srun.v, env.v);
    strv_fini(&srun);
    strv_fini(&env);
    free(id);
}
