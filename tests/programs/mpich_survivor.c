/* mpich_survivor WHAT FILE: each rank prints "ready PID RANK" and waits until FILE exists, by when
 * the last rank has been killed. The others then do WHAT, print the outcome, and finalize.
 *
 *   ring     pass a number round the survivors
 *   receive  receive from the dead rank
 *   shrink   shrink, and sum over what is left
 *   revoke   the same, after revoking */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int pass_round(int rank, int size, int *value)
{
    return MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 0, value, 1, MPI_INT,
                        (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static int shrink(int revoke, int *value)
{
    MPI_Comm left;
    int code = revoke ? MPIX_Comm_revoke(MPI_COMM_WORLD) : MPI_SUCCESS;

    code = code ? code : MPIX_Comm_shrink(MPI_COMM_WORLD, &left);
    return code ? code : MPI_Allreduce(&(int){1}, value, 1, MPI_INT, MPI_SUM, left);
}

int main(int argc, char **argv)
{
    int rank, size, value = -1, code;

    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Barrier(MPI_COMM_WORLD);
    printf("ready %d %d\n", getpid(), rank);
    fflush(stdout);
    while (access(argv[2], F_OK) < 0)
        usleep(10000);
    if (strcmp(argv[1], "ring") == 0)
        code = pass_round(rank, size - 1, &value);
    else if (strcmp(argv[1], "receive") == 0)
        code = MPI_Recv(&value, 1, MPI_INT, size - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else
        code = shrink(strcmp(argv[1], "revoke") == 0, &value);
    MPI_Error_class(code, &code);
    printf("rank=%d result=%s value=%d\n", rank,
           !code                          ? "success"
           : code == MPIX_ERR_PROC_FAILED ? "proc-failed"
                                          : "error",
           value);
    fflush(stdout);
    return MPI_Finalize();
}
