/* meet serve|call: two separate MPI jobs find each other by a published name, and merge. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    char port[MPI_MAX_PORT_NAME] = "";
    int serves = strcmp(argv[1], "serve") == 0, rank, ranks = 0;
    MPI_Comm other, both;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0 && serves) {
        MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Publish_name("meeting", MPI_INFO_NULL, port);
        puts("published");
        fflush(stdout);
    } else if (rank == 0) {
        MPI_Lookup_name("meeting", MPI_INFO_NULL, port);
    }
    (serves ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
    MPI_Intercomm_merge(other, !serves, &both);
    MPI_Allreduce(&(int){1}, &ranks, 1, MPI_INT, MPI_SUM, both);
    printf("met %d\n", ranks);
    fflush(stdout);
    MPI_Comm_free(&both);
    MPI_Comm_disconnect(&other);
    MPI_Finalize();
    return 0;
}
