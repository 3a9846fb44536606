/* For --check-pairs: fails or hangs unless a megabyte crosses the network intact. */
#include <mpi.h>
#include <stdio.h>

enum { COUNT = 1 << 18 };

int main(int argc, char **argv)
{
    static int values[COUNT];
    int size, wrong = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int i = 0; i < COUNT; i++)
        values[i] = i;
    MPI_Allreduce(MPI_IN_PLACE, values, COUNT, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    for (int i = 0; i < COUNT; i++)
        wrong += values[i] != i * size;
    if (wrong)
        printf("%d of %d sums are wrong\n", wrong, COUNT);
    MPI_Finalize();
    return wrong != 0;
}
