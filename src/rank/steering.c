#include "rank/steering.h"

#include "base/env.h"
#include "placement/environment.h"
#include "placement/networks.h"
#include "rank/rdma.h"
#include "rank/site_files.h"

static bool is_set(const struct program *p, const struct strv *configured, const char *names)
{
    return environment_has_any(&p->env.env, names) || environment_has_any(configured, names);
}

static void add_guesses(struct program *p, const struct strv *configured)
{
    if (is_set(p, configured, "OMPI_MCA_pmix_base_async_modex"))
        steering_keep_rank_order(p);
    for (size_t i = 0; i < p->guesses.count; i++) {
        char *name = span_dup(env_name(p->guesses.v[i]));

        if (!is_set(p, configured, name))
            strv_add(&p->env.env, p->guesses.v[i]);
        free(name);
    }
}

/* Open MPI takes mmap, but first tries the other kinds of shared memory by making one of each. A
 * rank that is killed just then leaves it behind, under a name that any job's could have. */
static void skip_shmem_probes(struct program *p, const struct strv *configured)
{
    if (!is_set(p, configured, "OMPI_MCA_shmem*"))
        env_set(&p->env.env, "OMPI_MCA_shmem", "mmap");
}

/* An Open MPI program that muster did not find gets a pipe, where a crash would lose what C holds
 * back. The first name is Open MPI 5's, and the second that of earlier versions. */
static void write_by_lines(struct program *p, const struct strv *configured)
{
    if (is_set(p, configured, "OMPI_MCA_ompi_stream_buffering OMPI_MCA_ess_base_stream_buffering"))
        return;
    env_set(&p->guesses, "OMPI_MCA_ompi_stream_buffering", "1");
    env_set(&p->guesses, "OMPI_MCA_ess_base_stream_buffering", "1");
}

void steering_keep_rank_order(struct program *p)
{
    env_set(&p->guesses, "OMPI_MCA_topo", "basic");
}

void steering_apply(struct program *p, enum mpi_library library, const struct interfaces *chosen)
{
    struct strv fabrics = {0}, configured = {0};
    size_t first_guess = p->env.env.count;

    /* To follow a program to its libraries takes a run of the loader, which most programs without
     * MPI are spared. The files are then those that the environment leads to. */
    bool follows = library != MPI_NONE || chosen->count || env_get(&p->guesses, "OMPI_MCA_topo");
    site_files_read(follows ? p->path : NULL, p->directory, &p->env.env, &configured);
    if (p->sets_threads)
        env_unset(&p->guesses, "OMP_NUM_THREADS");
    if (library != MPI_OPEN_MPI && p->wants_lines)
        write_by_lines(p, &configured);
    add_guesses(p, &configured);
    if (library == MPI_OPEN_MPI)
        skip_shmem_probes(p, &configured);
    if (chosen->count)
        rdma_list_ports("", &fabrics);
    networks_environment(chosen, &fabrics, &configured, &p->env.env);
    environment_mark_guesses(&p->env.env, first_guess);
    strv_fini(&fabrics);
    strv_fini(&configured);
}
