/* A static rank that needs nothing of its host.
 *
 *     actor hello               prints its rank, the size and its host
 *     actor lines COUNT WIDTH   prints lines of its rank's letter
 *     actor pmi BYTES GETS      by PMI-1: puts a value, and gets others' between two barriers
 *     actor fences COUNT BYTES  does as a simulated rank: a put, a barrier and a get, COUNT times;
 *                               for 0 bytes, the barriers alone
 *     actor spawn COUNT...      spawns COUNT worlds of two ranks, a few at a time; after each COUNT
 *                               it says that it is ready, and waits for a line on stdin
 *     actor count FILE          prints its rank and a count between barriers, until FILE exists
 *     actor restart             prints when it started; after a barrier, the first attempt's last
 *                               rank prints when it fails
 *     actor wait                says that it is ready, and waits for a signal
 *     actor exit CODE           the last rank exits with CODE, and the others wait */
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static long number(const char *text)
{
    return text ? strtol(text, NULL, 10) : 0;
}

static int lines(long rank, long count, long width)
{
    static char buffer[65536], line[1 << 20];

    memset(line, 'a' + (int)(rank % 26), (size_t)width);
    line[width - 1] = '\n';
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    while (count--)
        fwrite(line, (size_t)width, 1, stdout);
    return fflush(stdout) != 0;
}

static const char *ask(const char *request)
{
    static char reply[4096];
    int fd = (int)number(getenv("PMI_FD"));
    ssize_t length = 0;

    if (write(fd, request, strlen(request)) < 0)
        exit(2);
    while (length == 0 || reply[length - 1] != '\n') {
        ssize_t count = read(fd, reply + length, sizeof reply - 1 - (size_t)length);

        if (count <= 0)
            exit(2);
        length += count;
    }
    reply[length - 1] = '\0';
    return reply;
}

static char space[256]; /* the name of the key-value space */

static void join(void)
{
    ask("cmd=init pmi_version=1 pmi_subversion=1\n");
    sscanf(strstr(ask("cmd=get_my_kvsname\n"), " kvsname="), " kvsname=%255s", space);
}

/* A key's value is its own number, padded to BYTES. */
static void put(long key, int bytes)
{
    char request[2048];

    snprintf(request, sizeof request, "cmd=put kvsname=%s key=k%ld value=%0*ld\n", space, key,
             bytes, key);
    ask(request);
}

static void get(long key)
{
    char request[512];

    snprintf(request, sizeof request, "cmd=get kvsname=%s key=k%ld\n", space, key);

    const char *value = strstr(ask(request), "value=");
    if (!value || number(value + 6) != key)
        exit(3);
}

static int exchange(long rank, long size, int bytes, long gets)
{
    join();
    put(rank, bytes);
    ask("cmd=barrier_in\n");
    for (long i = 0; i < gets; i++)
        get((rank + 1 + i * (size / gets + 1)) % size);
    ask("cmd=barrier_in\n");
    ask("cmd=finalize\n");
    return 0;
}

static int fences(long rank, long size, long count, int bytes)
{
    join();
    for (long i = 0; i < count; i++) {
        if (bytes)
            put(i * size + rank, bytes);
        ask("cmd=barrier_in\n");
        if (bytes)
            get(i * size + (rank + 1) % size);
    }
    ask("cmd=finalize\n");
    return 0;
}

static int count_up(long rank, const char *file)
{
    join();
    for (long i = 0; access(file, F_OK) < 0; i++) {
        dprintf(STDOUT_FILENO, "%ld %ld\n", rank, i);
        ask("cmd=barrier_in\n");
    }
    ask("cmd=finalize\n");
    return printf("%ld end\n", rank) < 0;
}

static int open_fifo(void)
{
    const char *path = getenv("ACTOR_FIFO");

    return path ? open(path, O_RDWR) : -1;
}

/* Each child adds a byte to $ACTOR_FIFO as its last act, which is how the parent keeps them few. */
static int spawn(const char *self, char **counts)
{
    enum { AT_ONCE = 4, RANKS = 2 };
    char request[1024], byte;
    int finished = open_fifo();

    snprintf(request, sizeof request,
             "mcmd=spawn\nnprocs=%d\nexecname=%s\ntotspawns=1\nspawnssofar=1\nargcnt=1\n"
             "arg1=spawned\npreput_num=0\ninfo_num=0\nendcmd\n",
             RANKS, self);
    join();
    for (; *counts; counts++) {
        for (long i = 0, count = number(*counts); i < count + AT_ONCE; i++) {
            if (i >= AT_ONCE && read(finished, &byte, 1) != 1)
                return 2;
            if (i < count && !strstr(ask(request), "rc=0"))
                return 3;
        }
        printf("ready %d\n", getpid());
        if (fflush(stdout) || !fgets((char[8]){0}, 8, stdin))
            return 2;
    }
    ask("cmd=finalize\n");
    return 0;
}

static int be_spawned(long rank, long size)
{
    fences(rank, size, 1, 8);
    return rank == 0 && write(open_fifo(), "", 1) != 1;
}

static void print_time(const char *event)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    printf("%s %ld.%09ld\n", event, (long)now.tv_sec, now.tv_nsec);
    fflush(stdout);
}

static int fail_once(long rank, long size)
{
    bool again = number(getenv("MUSTER_RESTART"));

    print_time(again ? "restarted" : "started");
    if (again)
        return 0;
    join();
    ask("cmd=barrier_in\n");
    if (rank < size - 1)
        return pause();
    print_time("failed");
    return 1;
}

int main(int argc, char **argv)
{
    long rank = number(getenv("PMI_RANK")), size = number(getenv("PMI_SIZE"));
    char host[256];

    gethostname(host, sizeof host);
    if (argc == 2 && strcmp(argv[1], "hello") == 0)
        return printf("%ld/%ld %s\n", rank, size, host) < 0;
    if (argc == 4 && strcmp(argv[1], "lines") == 0)
        return lines(rank, number(argv[2]), number(argv[3]));
    if (argc == 4 && strcmp(argv[1], "pmi") == 0 && size > 0)
        return exchange(rank, size, (int)number(argv[2]), number(argv[3]));
    if (argc == 4 && strcmp(argv[1], "fences") == 0 && size > 0)
        return fences(rank, size, number(argv[2]), (int)number(argv[3]));
    if (argc == 3 && strcmp(argv[1], "count") == 0)
        return count_up(rank, argv[2]);
    if (argc > 2 && strcmp(argv[1], "spawn") == 0)
        return spawn(argv[0], argv + 2);
    if (argc == 2 && strcmp(argv[1], "spawned") == 0 && size > 0)
        return be_spawned(rank, size);
    if (argc == 2 && strcmp(argv[1], "restart") == 0)
        return fail_once(rank, size);
    if (argc == 3 && strcmp(argv[1], "exit") == 0 && rank == size - 1)
        return (int)number(argv[2]);
    if (argc == 2 && printf("ready %d\n", getpid()) > 0)
        fflush(stdout);
    return pause();
}
