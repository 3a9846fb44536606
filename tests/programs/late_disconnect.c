/* Preloaded into MPICH, this holds rank 1 back between MPI_Finalize's barrier and the closing of
 * its UCX connections, as a busy host does by chance. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *ucp_disconnect_nb(void *endpoint);

void *ucp_disconnect_nb(void *endpoint)
{
    static int calls;
    const char *rank = getenv("PMI_RANK");
    void *(*real)(void *);

    if (calls++ == 0 && rank && strcmp(rank, "1") == 0)
        sleep(4);
    *(void **)&real = dlsym(RTLD_NEXT, "ucp_disconnect_nb");
    return real(endpoint);
}
