/* The least that any launcher must do.
 *
 *     floor COUNT PROGRAM                  forks the ranks, and waits
 *     floor -H HOSTS AGENT WORD...         runs AGENT nI WORD... for each of n1 and up, and waits
 *     floor -P COUNT PROGRAM WORD...       forks the ranks, and humours `actor pmi`
 */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RANKS_MAX = 64 };

/* One reply for each request, at once. Nothing is stored, and a barrier waits for nobody. */
static void humour(struct pollfd *ranks, long count)
{
    char request[2048], reply[256];

    for (long open = count; open && poll(ranks, (nfds_t)count, -1) > 0;) {
        for (struct pollfd *rank = ranks; rank < ranks + count; rank++) {
            if (!rank->revents)
                continue;

            ssize_t length = read(rank->fd, request, sizeof request - 1);
            if (length <= 0) {
                rank->fd = -1;
                open--;
                continue;
            }
            request[length] = '\0';

            const char *key = strstr(request, "key=k");
            length = stpcpy(stpcpy(reply, " kvsname=k value="),
                            key ? strtok((char *)key + 5, " \n") : "") -
                     reply;
            reply[length] = '\n';
            if (write(rank->fd, reply, (size_t)length + 1) < 0)
                exit(1);
        }
    }
}

static int wait_for_all(void)
{
    int status, failed = 0;

    while (wait(&status) > 0)
        failed |= status != 0;
    return failed;
}

int main(int argc, char **argv)
{
    int mode = argc > 3 && argv[1][0] == '-' ? (++argv)[0][1] : 0, ends[2];
    char **command = argv + 2, host[24];
    struct pollfd ranks[RANKS_MAX];

    if (argc < 3)
        return 1;

    long count = strtol(argv[1], NULL, 10);
    if (mode == 'H') {
        command--;
        command[0] = command[1];
        command[1] = host;
    }
    for (long i = 1; i <= count; i++) {
        snprintf(host, sizeof host, "n%ld", i);
        if (mode == 'P' &&
            (i > RANKS_MAX || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0))
            return 1;
        if (fork() == 0) {
            if (mode == 'P' && dup2(ends[1], 3) == 3)
                execve(command[0], command, (char *[]){"PMI_FD=3", "PMI_SIZE=1024", NULL});
            else
                execvp(command[0], command);
            _exit(127);
        }
        if (mode == 'P') {
            ranks[i - 1] = (struct pollfd){ends[0], POLLIN, 0};
            close(ends[1]);
        }
    }
    if (mode == 'P')
        humour(ranks, count);
    return wait_for_all();
}
