/* An MPI program that goes wrong, built with debugging information.
 *
 *     mishap crash      prints a line, and aborts
 *     mishap isatty     prints whether its stdout is a terminal
 *     mishap deadlock   rank 1 waits for a message while the others wait for it */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int rank;

    if (strcmp(argv[1], "isatty") == 0)
        return printf("%d\n", isatty(STDOUT_FILENO)) < 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    printf("step 1\n");
    if (strcmp(argv[1], "crash") == 0)
        abort();
    if (rank == 1)
        MPI_Recv(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
