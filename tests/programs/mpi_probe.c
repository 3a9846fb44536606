/* mpi_probe [SCENE [ARGUMENT...]]: an MPI program that plays one scene, and checks what it sees. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifdef WAIT_OUTSIDE_MPI
#include "pmi_barrier.h"
#endif

static int rank, size;
static char host[256], **words;

static int number(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

static void require(int condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "rank %d: wrong %s\n", rank, what);
        MPI_Abort(MPI_COMM_WORLD, 99);
    }
}

static int attribute(int key)
{
    int *value, found;

    MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &found);
    return found ? *value : -1;
}

static void exchange(MPI_Comm comm)
{
    enum { EACH = 300 };
    int me, all;

    MPI_Comm_rank(comm, &me);
    MPI_Comm_size(comm, &all);

    int *out = calloc((size_t)all * EACH, sizeof *out),
        *in = calloc((size_t)all * EACH, sizeof *in);
    for (int i = 0; i < all * EACH; i++)
        out[i] = me * 1000000 + i;
    MPI_Alltoall(out, EACH, MPI_INT, in, EACH, MPI_INT, comm);
    for (int i = 0; i < all * EACH; i++)
        require(in[i] == i / EACH * 1000000 + me * EACH + i % EACH, "all-to-all data");
    free(out);
    free(in);
}

static void hello(void)
{
    MPI_Comm shared;
    int neighbours, sum;

    exchange(MPI_COMM_WORLD);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    require(sum == size * (size - 1) / 2, "sum");
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &shared);
    MPI_Comm_size(shared, &neighbours);
    MPI_Comm_free(&shared);
    printf("rank=%d size=%d host=%s shared=%d app=%d universe=%d\n", rank, size, host, neighbours,
           attribute(MPI_APPNUM), attribute(MPI_UNIVERSE_SIZE));
}

static void initialized(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    printf("initialized %ld.%09ld\n", (long)now.tv_sec, now.tv_nsec);
}

static void fail_as_asked(const char *how, int code)
{
    if (strcmp(how, "abort") == 0)
        MPI_Abort(MPI_COMM_WORLD, code);
    if (strcmp(how, "signal") == 0) {
        signal(code, SIG_DFL);
        raise(code);
    }
    exit(code);
}

/* The last rank fails as asked, while the others wait for it. */
static void misbehave(const char *how)
{
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == size - 1)
        fail_as_asked(how, number(words[2]));
    MPI_Barrier(MPI_COMM_WORLD);
}

/* amid RANK HOW CODE: that rank fails while the others send it messages, large ones among them. */
static void amid(void)
{
    enum { EACH = 20000, ROUNDS = 3 };
    int *out = calloc((size_t)size * EACH, sizeof *out),
        *in = calloc((size_t)size * EACH, sizeof *in);

    for (int round = 0; out && in; round++) {
        if (rank == number(words[2]) && round == ROUNDS)
            fail_as_asked(words[3], number(words[4]));
        MPI_Alltoall(out, EACH, MPI_INT, in, EACH, MPI_INT, MPI_COMM_WORLD);
    }
    free(out);
    free(in);
}

static void hang(void)
{
    exchange(MPI_COMM_WORLD);
    printf("ready %d\n", getpid());
    fflush(stdout);
    for (;;)
        pause();
}

static void meet(MPI_Comm other, int high)
{
    MPI_Comm both;

    MPI_Intercomm_merge(other, high, &both);
    exchange(both);
    MPI_Comm_free(&both);
    MPI_Comm_disconnect(&other);
}

/* spawn PROGRAM [KEY VALUE]: two programs, of one rank and of two. */
static void spawn(void)
{
    char *programs[] = {words[2], words[2]};
    char **arguments[] = {(char *[]){"child", "one", NULL}, (char *[]){"child", "two words", NULL}};
    MPI_Info infos[2];
    MPI_Comm children;

    MPI_Info_create(&infos[0]);
    for (char **pair = words + 3; pair[0]; pair += 2)
        MPI_Info_set(infos[0], pair[0], pair[1]);
    infos[1] = infos[0];
    MPI_Comm_spawn_multiple(2, programs, arguments, (int[]){1, 2}, infos, 0, MPI_COMM_WORLD,
                            &children, MPI_ERRCODES_IGNORE);
    MPI_Info_free(&infos[0]);
    meet(children, 0);
}

static void child(void)
{
    char directory[4096];
    MPI_Comm parent;

    MPI_Comm_get_parent(&parent);
    require(parent != MPI_COMM_NULL, "parent");
    printf("child=%d size=%d host=%s app=%d cwd=%s words=%zu\n", rank, size, host,
           attribute(MPI_APPNUM), getcwd(directory, sizeof directory), strlen(words[2]));
    meet(parent, 1);
}

/* Rank 0 serves under a published name; the others look it up and connect. */
static void rendezvous(void)
{
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm side, other;

    MPI_Comm_split(MPI_COMM_WORLD, rank > 0, rank, &side);
    if (rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Publish_name("probe", MPI_INFO_NULL, port);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, side, &other);
        MPI_Unpublish_name("probe", MPI_INFO_NULL, port);
    } else {
        if (rank == 1)
            MPI_Lookup_name("probe", MPI_INFO_NULL, port);
        MPI_Comm_connect(port, MPI_INFO_NULL, 0, side, &other);
    }
    meet(other, rank > 0);
    printf("met=%d\n", rank);
}

/* Sums 1 to 40, a step at a time, in the file words[2]. words[3] is run by rank 1 at step 10, 20...
 */
static void checkpoint(void)
{
    int state[2] = {0, 0}; /* steps done, and their sum */
    FILE *file = fopen(words[2], "r");

    if (file) {
        require(fread(state, sizeof state, 1, file) == 1, "checkpoint");
        fclose(file);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    for (int step = state[0] + 1, first = step; step <= 40; step++) {
        int mine = step % size == rank ? step : 0, total;

        if (rank == size - 1 && step == first + 10)
            require(system(words[3]) != -1, "mischief"); /* NOLINT(cert-env33-c) */
        MPI_Allreduce(&mine, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        state[0] = step;
        state[1] += total;
        if (rank == 0 && (file = fopen(words[2], step == 1 ? "w" : "r+"))) {
            fwrite(state, sizeof state, 1, file);
            fclose(file);
        }
    }
    if (rank == 0)
        printf("sum=%d\n", state[1]);
}

static void chatter(void)
{
    double start = MPI_Wtime();

    for (int i = number(words[2]); i > 0; i--)
        MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        printf("seconds=%f\n", MPI_Wtime() - start);
}

/* serve FILE, and call FILE: the two sides of a connection between jobs. FILE holds the port. */
static void serve(void)
{
    char port[MPI_MAX_PORT_NAME] = "";
    FILE *file = fopen(words[2], "w");
    MPI_Comm other;

    MPI_Open_port(MPI_INFO_NULL, port);
    require(file && fputs(port, file) >= 0 && fclose(file) == 0, "file");
    printf("ready %d\n", getpid());
    fflush(stdout);
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
    meet(other, 0);
}

static void call(void)
{
    char port[MPI_MAX_PORT_NAME];
    FILE *file = fopen(words[2], "r");
    MPI_Comm other;

    require(file && fgets(port, sizeof port, file), "file");
    fclose(file);
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
    meet(other, 1);
}

/* Each rank talks mostly to the one half the world away, which a reordering should bring closer. */
static void graph(void)
{
    int across = (rank + size / 2) % size, degree = 1, weight = 1000, new_rank;
    MPI_Comm reordered;

    MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &rank, &degree, &across, &weight, MPI_INFO_NULL, 1,
                          &reordered);
    MPI_Comm_rank(reordered, &new_rank);
    exchange(reordered);
    MPI_Comm_free(&reordered);
    printf("rank=%d becomes=%d\n", rank, new_rank);
}

static void split(void)
{
    printf("rank=%d", rank);
#ifdef OPEN_MPI
    static const struct {
        const char *name;
        int type;
    } levels[] = {{"socket", OMPI_COMM_TYPE_SOCKET}, {"numa", OMPI_COMM_TYPE_NUMA},
                  {"l3", OMPI_COMM_TYPE_L3CACHE},    {"l2", OMPI_COMM_TYPE_L2CACHE},
                  {"l1", OMPI_COMM_TYPE_L1CACHE},    {"core", OMPI_COMM_TYPE_CORE}};

    for (size_t i = 0; i < sizeof levels / sizeof *levels; i++) {
        MPI_Comm part;
        int members;

        MPI_Comm_split_type(MPI_COMM_WORLD, levels[i].type, 0, MPI_INFO_NULL, &part);
        MPI_Comm_size(part, &members);
        MPI_Comm_free(&part);
        printf(" %s=%d", levels[i].name, members);
    }
#endif
    printf("\n");
}

static void info(void)
{
    char sizes[100] = "", firsts[100] = "";
    int found;

    MPI_Info_get(MPI_INFO_ENV, "ompi_np", sizeof sizes - 1, sizes, &found);
    MPI_Info_get(MPI_INFO_ENV, "ompi_first_rank", sizeof firsts - 1, firsts, &found);
    printf("%s, from %s\n", sizes, firsts);
}

enum { LARGEST_BOUNCE = 4 << 20 };

/* Between rank 0 and PEER. Returns the seconds that a message takes one way.
 *
 * The message is not on the heap, where its alignment would depend on what MPI_Init had allocated,
 * and so on the launcher. That changes the bandwidth by up to 6%. */
static double bounce(int peer, int bytes, int rounds)
{
    static _Alignas(4096) char message[LARGEST_BOUNCE];
    double start = MPI_Wtime();

    for (int i = 0; i < rounds && (rank == 0 || rank == peer); i++) {
        if (rank == 0)
            MPI_Send(message, bytes, MPI_CHAR, peer, 0, MPI_COMM_WORLD);
        MPI_Recv(message, bytes, MPI_CHAR, peer - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == peer)
            MPI_Send(message, bytes, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
    }
    return (MPI_Wtime() - start) / rounds / 2;
}

/* The best of many short batches, so that a busy moment spoils few. */
static double best_bounce(int bytes, int rounds)
{
    double best = 1e9;

    for (int batch = number(words[2]); batch > 0; batch--) {
        double seconds = bounce(1, bytes, rounds);

        best = seconds < best ? seconds : best;
    }
    return best;
}

/* pingpong BATCHES */
static void pingpong(void)
{
    enum { LARGE = 1 << 20 };
    double latency = best_bounce(8, 200), transfer = best_bounce(LARGE, 5);

    if (rank == 0)
        printf("pingpong=0 seconds=%g bytes_per_second=%g\n", latency, LARGE / transfer);
}

static long long bytes_sent_on(const char *interface)
{
    char line[512], name[64];
    long long sent = -1;
    FILE *file = fopen("/proc/net/dev", "r");

    while (file && sent < 0 && fgets(line, sizeof line, file))
        /* NOLINTNEXTLINE(cert-err34-c) */
        if (sscanf(line, " %63[^:]: %*d %*d %*d %*d %*d %*d %*d %*d %lld", name, &sent) != 2 ||
            strcmp(name, interface) != 0)
            sent = -1;
    require(sent >= 0 && fclose(file) == 0, "interface");
    return sent;
}

/* Which interface a large message to each peer leaves by, whatever the library says of itself. */
static void paths(FILE *out)
{
    for (int peer = 1; peer < size; peer++) {
        long long lo = bytes_sent_on("lo"), eth0 = bytes_sent_on("eth0");

        bounce(peer, LARGEST_BOUNCE, 1);
        if (rank == 0)
            fprintf(out, "peer%d %s\n", peer,
                    bytes_sent_on("eth0") - eth0 >= LARGEST_BOUNCE ? "eth0"
                    : bytes_sent_on("lo") - lo >= LARGEST_BOUNCE   ? "lo"
                                                                   : "memory");
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

/* The library's control variables, which choose its transports and its collectives. */
static void settings(FILE *out)
{
    static char value[1 << 16];
    int count = 0, provided, ignored, bind;

    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_T_cvar_get_num(&count);
    for (int i = 0; i < count; i++) {
        char name[256];
        int length = sizeof name, no_text = 0, elements;
        MPI_T_cvar_handle handle;
        MPI_Datatype type;
        MPI_T_enum choices;

        if (MPI_T_cvar_get_info(i, name, &length, &ignored, &type, &choices, NULL, &no_text, &bind,
                                &ignored) != MPI_SUCCESS ||
            bind != MPI_T_BIND_NO_OBJECT ||
            MPI_T_cvar_handle_alloc(i, NULL, &handle, &elements) != MPI_SUCCESS)
            continue;
        memset(value, 0, sizeof(long long));
        if (elements < (int)sizeof value / 8 && MPI_T_cvar_read(handle, value) == MPI_SUCCESS) {
            long long digits;

            memcpy(&digits, value, sizeof digits);
            if (type == MPI_CHAR)
                fprintf(out, "%s %s\n", name, value);
            else
                fprintf(out, "%s %lld\n", name, digits);
        }
        MPI_T_cvar_handle_free(&handle);
    }
    MPI_T_finalize();
}

/* choices FILE: rank 0 writes there, apart from whatever the library prints. */
static void choices(void)
{
    FILE *out = rank == 0 ? fopen(words[2], "w") : NULL;

    require(rank != 0 || out, "file");
    paths(out);
    if (out) {
        settings(out);
        fclose(out);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

#if MPI_VERSION >= 4 || (defined(OPEN_MPI) && OMPI_MAJOR_VERSION >= 5)
/* session [even]: the odd ranks then make no communicator, and wait for no peer. */
static void session(void)
{
    MPI_Session handle;
    MPI_Group group;
    MPI_Comm comm;

    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &handle);
    MPI_Group_from_session_pset(handle, "mpi://WORLD", &group);
    if (words[2]) {
        MPI_Group all = group;

        MPI_Group_size(all, &size);
        MPI_Group_range_incl(all, 1, (int[][3]){{0, size - 1, 2}}, &group);
        MPI_Group_free(&all);
        MPI_Group_rank(group, &rank);
    }
    if (rank == MPI_UNDEFINED) {
        MPI_Group_free(&group);
        MPI_Session_finalize(&handle);
        return;
    }
    MPI_Comm_create_from_group(group, "probe", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    exchange(comm);
    /* Open MPI 5 acknowledges a peer's first message, and ends a session with no fence. A rank that
     * leaves before that arrives resets the connection, and its peer dies of SIGPIPE, under any
     * launcher. A second round's messages arrive behind the acknowledgements. */
    exchange(comm);
    printf("rank=%d size=%d\n", rank, size);
    MPI_Group_free(&group);
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&handle);
}
#else
static void session(void)
{
    exit(98);
}
#endif

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"hello", hello},
                  {"initialized", initialized},
                  {"amid", amid},
                  {"hang", hang},
                  {"spawn", spawn},
                  {"child", child},
                  {"rendezvous", rendezvous},
                  {"chatter", chatter},
                  {"checkpoint", checkpoint},
                  {"serve", serve},
                  {"call", call},
                  {"graph", graph},
                  {"split", split},
                  {"info", info},
                  {"pingpong", pingpong},
                  {"choices", choices}};
    const char *scene = argc > 1 ? argv[1] : "hello";

    words = argv;
    gethostname(host, sizeof host);
    if (strcmp(scene, "session") == 0) {
        session();
        return 0;
    }
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(scene, scenes[i].name) == 0)
            scenes[i].play();
    if (strstr("abort signal exit", scene))
        misbehave(scene);
    fflush(stdout);
#ifdef WAIT_OUTSIDE_MPI
    pmi_barrier();
#endif
    MPI_Finalize();
    return 0;
}
