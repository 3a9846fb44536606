/* A barrier of the launcher's, during which the MPI library serves no peer. MPICH 4.0 needs one
 * before MPI_Finalize: see docs/mpi-libraries.md. */
#pragma once

#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The library's own socket to its launcher, or -1 if it runs alone. */
static int pmi_socket(void)
{
    const char *fd = getenv("PMI_FD"), *address = getenv("PMI_PORT");

    if (fd)
        return (int)strtol(fd, NULL, 10);
    for (int i = 3; address && i < 1024; i++) {
        struct sockaddr_in peer = {0};

        if (getpeername(i, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) == 0 &&
            peer.sin_family == AF_INET &&
            ntohs(peer.sin_port) == strtol(strrchr(address, ':') + 1, NULL, 10))
            return i;
    }
    return -1;
}

static void pmi_barrier(void)
{
    static const char request[] = "cmd=barrier_in\n";
    int fd = pmi_socket();
    char c = 0;

    if (fd < 0 || write(fd, request, strlen(request)) < 0)
        return;
    while (c != '\n' && read(fd, &c, 1) == 1)
        continue;
}
