/* The least that any launcher must do.
 *
 *     floor COUNT PROGRAM                  forks the ranks, and waits
 *     floor -H HOSTS AGENT WORD...         runs AGENT nI WORD... for each of n1 and up, and waits
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int remote = argc > 4 && strcmp(argv[1], "-H") == 0, status, failed = argc < 3;
    char **command = argv + 2, host[24];
    long count = failed ? 0 : strtol(argv[1 + remote], NULL, 10);

    if (remote) {
        command[0] = command[1];
        command[1] = host;
    }
    for (long i = 1; i <= count; i++) {
        snprintf(host, sizeof host, "n%ld", i);
        if (fork() == 0) {
            execvp(command[0], command);
            _exit(127);
        }
    }
    while (wait(&status) > 0)
        failed |= status != 0;
    return failed;
}
