/* survivor LOSSES: an Open MPI 5 program that outlives that many failures.
 *
 * Step after step it sums the ranks' numbers. At a failure it revokes its communicator, shrinks it,
 * spawns as many ranks as are missing, and gives them its state. Whenever it is whole, each rank
 * prints "ready PID HOST". After the last repair it checks the total, and prints "right". */
#include <mpi.h>
#ifdef OPEN_MPI /* the linter reads this with MPICH's header, which has the same calls */
#include <mpi-ext.h>
#endif
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { LAST_STEPS = 20, STEP_US = 2000 };

struct state {
    long size, repairs, step, total, steps_left;
};

static void say_ready(void)
{
    char host[256];

    gethostname(host, sizeof host);
    printf("ready %d %s\n", getpid(), host);
    fflush(stdout);
}

static MPI_Comm merge(MPI_Comm between, int is_new, struct state *s)
{
    MPI_Comm all;

    MPI_Intercomm_merge(between, is_new, &all);
    MPI_Comm_free(&between);
    MPI_Bcast(s, sizeof *s, MPI_BYTE, 0, all);
    MPI_Barrier(all);
    MPI_Comm_set_errhandler(all, MPI_ERRORS_RETURN);
    return all;
}

static MPI_Comm repair(MPI_Comm broken, struct state *s, char **argv)
{
    MPI_Comm left, between;
    int size;

    MPIX_Comm_revoke(broken);
    MPIX_Comm_shrink(broken, &left);
    MPI_Comm_free(&broken);
    MPI_Comm_set_errhandler(left, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_size(left, &size);
    s->repairs++;
    MPI_Comm_spawn(argv[0], argv + 1, (int)s->size - size, MPI_INFO_NULL, 0, left, &between,
                   MPI_ERRCODES_IGNORE);
    MPI_Comm_free(&left);
    return merge(between, 0, s);
}

int main(int argc, char **argv)
{
    struct state s = {.steps_left = LAST_STEPS};
    long losses = strtol(argv[1], NULL, 10);
    MPI_Comm all, parent;
    int rank, size;

    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&parent);
    if (parent == MPI_COMM_NULL) {
        MPI_Comm_dup(MPI_COMM_WORLD, &all);
        MPI_Comm_size(all, &size);
        s.size = size;
        MPI_Barrier(all);
        MPI_Comm_set_errhandler(all, MPI_ERRORS_RETURN);
    } else {
        all = merge(parent, 1, &s);
    }
    say_ready();
    while (s.steps_left) {
        MPI_Comm_rank(all, &rank);

        long part = (rank + 1) * (s.step + 1), sum = 0;
        int worked = MPI_Allreduce(&part, &sum, 1, MPI_LONG, MPI_SUM, all) == MPI_SUCCESS;

        if (!worked)
            MPIX_Comm_revoke(all);
        if (MPIX_Comm_agree(all, &worked) != MPI_SUCCESS || !worked) {
            all = repair(all, &s, argv);
            say_ready();
            continue;
        }
        s.step++;
        s.total += sum;
        s.steps_left -= s.repairs >= losses;
        usleep(STEP_US);
    }
    if (s.total != s.step * (s.step + 1) / 2 * (s.size * (s.size + 1) / 2))
        return 1;
    puts("right");
    MPI_Comm_free(&all);
    return MPI_Finalize();
}
