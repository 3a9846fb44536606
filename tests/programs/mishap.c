/* An MPI program that goes wrong, built with debugging information.
 *
 *     mishap crash      prints a line, and aborts
 *     mishap isatty     prints whether its stdout is a terminal
 *     mishap deadlock   rank 1 waits for a message while the others wait for it
 *     mishap skip       rank 1 skips a barrier
 *     mishap swap       ranks 0 and 1 each wait to receive from the other
 *     mishap thread     on rank 1, an OpenMP thread other than the first waits for a message
 *     mishap blocked    rank 1 goes into uninterruptible sleep
 *     mishap read FILE  rank 1 reads a file when it gets a line on stdin
 *     mishap loop RANK  steps for ever, and RANK takes 20% longer over each step of a second */
#include <fcntl.h>
#include <mpi.h>
#include <omp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* It sleeps in place of working, so that its time does not depend on the machine's load. */
__attribute__((noinline)) static void compute(unsigned ms)
{
    if (usleep(1000 * ms) < 0)
        abort();
}

static void receive_in_a_thread(void)
{
    int message;

#pragma omp parallel num_threads(4)
    if (omp_get_thread_num() == 2)
        MPI_Recv(&message, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* thread */
}

static int wait_for_ever(void *unused)
{
    return pause();
}

/* The parent of a vfork sleeps as a reader of a dead NFS server does: only a fatal signal wakes it.
 */
static void block_in_the_kernel(void)
{
    static char stack[65536];

    if (clone(wait_for_ever, stack + sizeof stack, CLONE_VFORK | SIGCHLD, NULL) < 0)
        abort();
}

int main(int argc, char **argv)
{
    const char *mode = argv[1];
    int rank, message;

    if (strcmp(mode, "isatty") == 0)
        return printf("%d\n", isatty(STDOUT_FILENO)) < 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &message);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    printf("step 1\n");
    if (strcmp(mode, "crash") == 0)
        abort();
    fflush(stdout);
    while (strcmp(mode, "loop") == 0) {
        compute(rank == strtol(argv[2], NULL, 10) ? 1200 : 1000);
        MPI_Allreduce(&rank, &message, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
    if ((strcmp(mode, "deadlock") == 0 && rank == 1) || (strcmp(mode, "swap") == 0 && rank < 2))
        MPI_Recv(&message, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* main */
    if (strcmp(mode, "thread") == 0 && rank == 1)
        receive_in_a_thread();
    if (strcmp(mode, "blocked") == 0 && rank == 1)
        block_in_the_kernel();
    if (strcmp(mode, "read") == 0 && rank == 1 && getchar() != EOF)
        read(open(argv[2], O_RDONLY), &message, 1);
    if (strcmp(mode, "skip") != 0 || rank != 1)
        MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
