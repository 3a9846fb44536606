#include "rank/steering.h"

#include <string.h>

#include "base/elf.h"
#include "base/env.h"
#include "base/file.h"
#include "link/net.h"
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

/* Open MPI ends up using mmap for shared memory, but first tests the other kinds by making a
 * segment of each. A rank that is killed during the test leaves the segment behind, under a name
 * that does not show whose it is. */
static void skip_shmem_probes(struct program *p, const struct strv *configured)
{
    if (!is_set(p, configured, "OMPI_MCA_shmem*"))
        env_set(&p->env.env, "OMPI_MCA_shmem", "mmap");
}

/* MPICH 5 flushes and destroys its connections after MPI_Finalize's last barrier. If UCX has sends
 * for which it asked for no completion, the flush writes to the peer, and hangs once the peer has
 * destroyed its end. Over Soft-RoCE that is common, and a completion for each send costs nothing
 * that can be measured. */
static void complete_every_send(struct program *p, const struct strv *configured)
{
    if (rdma_has_soft_roce("") && !is_set(p, configured, "UCX_RC_TX_CQ_MODERATION"))
        env_set(&p->guesses, "UCX_RC_VERBS_TX_CQ_MODERATION", "0");
}

/* An Open MPI program that muster did not recognise writes to a pipe, so a crash would lose the
 * output that stdio has buffered. This asks Open MPI to flush each line. The first variable is Open
 * MPI 5's, and the second that of earlier versions. */
static void write_by_lines(struct program *p, const struct strv *configured)
{
    if (is_set(p, configured, "OMPI_MCA_ompi_stream_buffering OMPI_MCA_ess_base_stream_buffering"))
        return;
    env_set(&p->guesses, "OMPI_MCA_ompi_stream_buffering", "1");
    env_set(&p->guesses, "OMPI_MCA_ess_base_stream_buffering", "1");
}

/* UCX 1.21 added "^" for excluding devices, and an earlier UCX would be left with no device at all.
 * The library's file shows no version, so this looks for a symbol that 1.22 added. */
static bool ucx_can_exclude(const struct program *p)
{
    struct strv found = {0}, missing = {0};
    struct elf elf = {0};
    bool can = false;

    if (p->path && elf_read(p->path, &elf))
        elf_list_libraries(&elf, p->path, p->env.env.v, &found, &missing);
    for (size_t i = 0; i + 1 < found.count; i += 2)
        if (span_among(span_of(found.v[i]), "libucp.so*"))
            can =
                elf_has_symbol_starting(found.v[i + 1], "ucs_config_sscanf_allow_list_with_ranges");
    elf_fini(&elf);
    strv_fini(&found);
    strv_fini(&missing);
    return can;
}

struct exclusion {
    const struct interfaces *chosen;
    struct strv names;
};

/* UCX passes over bridges and interfaces without a carrier, and warns if it is told of one. */
static void exclude_unless_chosen(void *ctx, const char *name, const struct address *a)
{
    struct exclusion *x = ctx;
    struct buf text = {0};
    bool skip = file_read_at(&text, "/sys/class/net/%s/bridge/bridge_id", name).len ||
                span_is(file_read_at(&text, "/sys/class/net/%s/carrier", name), "0");

    for (size_t i = 0; i < x->chosen->count; i++)
        skip |= strcmp(name, x->chosen->v[i].name) == 0;
    for (size_t i = 0; i < x->names.count; i++)
        skip |= strcmp(name, x->names.v[i]) == 0;
    if (!skip)
        strv_add(&x->names, name);
    buf_fini(&text);
}

/* A list of the devices that UCX may use turns off those that muster cannot name, such as
 * cuda0-mlx5_0:1 for traffic that a GPU starts. So where UCX allows it, this names the interfaces
 * to avoid instead. */
static void steer_ucx_by_exclusion(struct program *p, const struct strv *configured,
                                   const struct interfaces *chosen)
{
    enum { UCX_LIST_MAX = 64 };
    struct exclusion x = {.chosen = chosen};
    struct buf value = {0};

    if (is_set(p, configured, "UCX_NET_DEVICES UCX_TCP_BRIDGE_ENABLE") || !ucx_can_exclude(p))
        return;
    net_each_interface(exclude_unless_chosen, &x);
    buf_puts(&value, x.names.count ? "^" : "all");
    strv_join(&x.names, ",", &value);
    if (x.names.count <= UCX_LIST_MAX)
        env_set(&p->env.env, "UCX_NET_DEVICES", buf_string(&value));
    strv_fini(&x.names);
    buf_fini(&value);
}

void steering_keep_rank_order(struct program *p)
{
    env_set(&p->guesses, "OMPI_MCA_topo", "basic");
}

void steering_apply(struct program *p, enum mpi_library library, const struct interfaces *chosen)
{
    struct strv fabrics = {0}, configured = {0};
    size_t first_guess = p->env.env.count;

    /* Finding a program's libraries takes a run of the loader, which is skipped for most programs
     * without MPI. For those, the environment alone says where the libraries' files are. */
    bool follows = library != MPI_NONE || chosen->count || env_get(&p->guesses, "OMPI_MCA_topo");
    (p->is_shell_line ? site_files_read_recent : site_files_read)(
        follows ? p->path : NULL, p->directory, &p->env.env, &configured);
    if (p->sets_threads)
        env_unset(&p->guesses, "OMP_NUM_THREADS");
    if (library != MPI_OPEN_MPI && p->wants_lines)
        write_by_lines(p, &configured);
    if (library == MPI_OTHER)
        complete_every_send(p, &configured);
    add_guesses(p, &configured);
    if (library == MPI_OPEN_MPI)
        skip_shmem_probes(p, &configured);
    if (chosen->count) { /* muster sets nothing else for NCCL */
        site_files_read_nccl(p->directory, &p->env.env, &configured);
        rdma_list_ports("", &fabrics);
    }
    if (fabrics.count)
        steer_ucx_by_exclusion(p, &configured, chosen);
    networks_environment(chosen, &fabrics, &configured, &p->env.env);
    environment_mark_guesses(&p->env.env, first_guess);
    strv_fini(&fabrics);
    strv_fini(&configured);
}
