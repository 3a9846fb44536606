/* rsh [OPTION...] HOST WORD...: joins the words and runs them in HOST's shell, as rsh and ssh do.
 */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static long read_number(const char *dir, const char *name)
{
    char path[512];
    char text[32] = "-1";
    snprintf(path, sizeof path, "/run/testbed/%s%s", dir, name);
    FILE *file = fopen(path, "re");
    if (file) {
        if (!fgets(text, sizeof text, file))
            text[0] = '\0';
        fclose(file);
    }
    return strtol(text, NULL, 10);
}

int main(int argc, char **argv)
{
    int at = 1;
    while (at < argc && argv[at][0] == '-')
        at += strchr("olp", argv[at][1]) && argv[at][1] && !argv[at][2] ? 2 : 1;
    if (at + 1 >= argc) {
        fputs("usage: rsh HOST COMMAND...\n", stderr);
        return 255;
    }
    const char *host = argv[at++];
    long pid = read_number("pid/", host);
    if (pid < 0) {
        fprintf(stderr, "rsh: could not resolve host %s\n", host);
        return 255;
    }
    long delay_ms = read_number("", "delay");
    if (delay_ms > 0)
        usleep(delay_ms * 1000);

    size_t size = 1;
    for (int i = at; i < argc; i++)
        size += strlen(argv[i]) + 1;
    char *command = calloc(1, size), *end = command;
    for (int i = at; i < argc; i++)
        end = stpcpy(stpcpy(end, argv[i]), " ");

    /* The shell is a child, so that killing this client leaves it running, as with ssh. */
    pid_t child = fork();
    if (child == 0) {
        int node = (int)syscall(SYS_pidfd_open, pid, 0);
        if (node < 0 || setns(node, CLONE_NEWNET | CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWIPC) < 0) {
            perror("rsh: entering the host");
            _exit(255);
        }
        setsid();
        if (chdir("/run/testbed/home") < 0)
            _exit(255);
        char *env[] = {"PATH=/run/testbed/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin",
                       "HOME=/run/testbed/home", "USER=root", "SHELL=/bin/sh", NULL};
        execle("/bin/sh", "sh", "-c", command, NULL, env);
        _exit(255);
    }
    free(command);
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return 255;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 255;
}
