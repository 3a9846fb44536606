/* A skeleton of muster's design, for `make bench`.
 *
 *     bare HOSTS AGENT RANKS PROGRAM       the launcher, on the cluster's head
 *     bare PORT RANKS PROGRAM              a guard and a daemon
 *
 * It has the processes, descriptors, X25519 operations and round trips of a start by agent. It has
 * no plan, no symmetric cipher, no checks and no clean-up, and ranks do not wait for other hosts.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { HOSTS_MAX = 256, KEY_SIZE = 32, HEAD_ADDRESS = 0x0a4d0001 };

static unsigned char secret[KEY_SIZE] = {1}, key[KEY_SIZE] = {9};

static void need(int condition)
{
    if (!condition)
        _exit(1);
}

static void generate(void)
{
    need(crypto_scalarmult_base(key, secret) == 0);
}

static void agree(void)
{
    unsigned char shared[KEY_SIZE];

    need(crypto_scalarmult(shared, secret, key) == 0);
}

static void say(int fd)
{
    need(write(fd, key, sizeof key) == sizeof key);
}

static void hear(int fd)
{
    need(recv(fd, key, sizeof key, MSG_WAITALL) == sizeof key);
}

/* FDS become its descriptors, from 0 up. Linux allows after vfork what POSIX does not. */
/* NOLINTBEGIN(clang-analyzer-*vfork,clang-analyzer-unix.Vfork) */
static void spawn(char **argv, const int *fds, int count)
{
    pid_t pid = vfork();

    if (pid == 0) {
        for (int i = 0; i < count; i++)
            need(dup2(fds[i], i) == i);
        execvp(argv[0], argv);
        _exit(127);
    }
    need(pid > 0);
}
/* NOLINTEND(clang-analyzer-*vfork,clang-analyzer-unix.Vfork) */

static void wait_for_all(void)
{
    for (int status; wait(&status) > 0;)
        need(status == 0);
}

static void run_ranks(long count, char **argv)
{
    for (int out[2], err[2], pmi[2]; count--;) {
        need(pipe2(out, O_CLOEXEC) == 0 && pipe2(err, O_CLOEXEC) == 0 &&
             socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pmi) == 0);
        spawn(argv, (int[]){STDIN_FILENO, out[1], err[1], pmi[1]}, 4);
        close(out[1]);
        close(err[1]);
        close(pmi[1]);
    }
    wait_for_all();
}

static void be_daemon(uint16_t port, long ranks, char **argv)
{
    struct sockaddr_in head = {AF_INET, htons(port), {htonl(HEAD_ADDRESS)}};
    int link = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    need(sodium_init() == 0);
    generate(); /* for the link's key */
    agree();
    generate(); /* for the handshake */
    need(connect(link, (struct sockaddr *)&head, sizeof head) == 0);
    say(link);
    hear(link);
    agree();
    say(link);  /* the first transport frame */
    hear(link); /* the commit, with the plan */
    run_ranks(ranks, argv);
    say(link); /* their exits */
}

/* Answers what a daemon says, of which this is the TURNth. False after the last. */
static int answer(int link, int turn)
{
    hear(link);
    if (turn == 0) {
        agree();
        generate();
        agree();
    }
    if (turn < 2)
        say(link);
    return turn < 2;
}

static void serve(int listener, long hosts)
{
    static struct pollfd fds[1 + HOSTS_MAX];
    static int turns[1 + HOSTS_MAX];
    nfds_t count = 1;

    fds[0] = (struct pollfd){listener, POLLIN, 0};
    while (hosts) {
        need(poll(fds, count, -1) > 0);
        for (nfds_t i = 1; i < count; i++) {
            if (fds[i].revents && !answer(fds[i].fd, turns[i]++)) {
                close(fds[i].fd);
                fds[i].fd = -1;
                hosts--;
            }
        }
        for (int fd; fds[0].revents && (fd = accept(listener, NULL, NULL)) >= 0;)
            fds[count++] = (struct pollfd){fd, POLLIN, 0};
    }
}

static void be_launcher(long hosts, char **argv)
{
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), script[2];
    struct sockaddr_in name = {0};
    char host[24];

    need(hosts <= HOSTS_MAX && sodium_init() == 0 && listen(listener, HOSTS_MAX) == 0 &&
         getsockname(listener, (struct sockaddr *)&name, &(socklen_t){sizeof name}) == 0);
    for (long i = 1; i <= hosts; i++) {
        snprintf(host, sizeof host, "n%ld", i);
        need(pipe2(script, O_CLOEXEC) == 0);
        dprintf(script[1], "exec %s %u %s %s\n", argv[0], ntohs(name.sin_port), argv[3], argv[4]);
        close(script[1]);
        spawn((char *[]){argv[2], host, "sh", NULL}, script, 1);
        close(script[0]);
    }
    serve(listener, hosts);
}

int main(int argc, char **argv)
{
    need(argc == 4 || argc == 5);
    if (argc == 5)
        be_launcher(strtol(argv[1], NULL, 10), argv);
    else if (fork() == 0)
        be_daemon((uint16_t)strtol(argv[1], NULL, 10), strtol(argv[2], NULL, 10), argv + 3);
    wait_for_all();
    return 0;
}
