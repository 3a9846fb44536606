/* mpi_probe [SCENE [ARGUMENT...]]: an MPI program that plays one scene, and checks what it sees. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

/* The last rank fails as asked, while the others wait for it. */
static void misbehave(const char *how)
{
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == size - 1 && strcmp(how, "abort") == 0)
        MPI_Abort(MPI_COMM_WORLD, number(words[2]));
    if (rank == size - 1 && strcmp(how, "signal") == 0) {
        signal(number(words[2]), SIG_DFL);
        raise(number(words[2]));
    }
    if (rank == size - 1)
        exit(number(words[2]));
    MPI_Barrier(MPI_COMM_WORLD);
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

#if MPI_VERSION >= 4 || (defined(OPEN_MPI) && OMPI_MAJOR_VERSION >= 5)
static void session(void)
{
    MPI_Session handle;
    MPI_Group group;
    MPI_Comm comm;

    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &handle);
    MPI_Group_from_session_pset(handle, "mpi://WORLD", &group);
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
    } scenes[] = {{"hello", hello},           {"hang", hang},
                  {"spawn", spawn},           {"child", child},
                  {"rendezvous", rendezvous}, {"chatter", chatter},
                  {"checkpoint", checkpoint}};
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
#ifdef QUIESCE
    /* MPICH 4.0 on UCX over TCP hangs in MPI_Finalize, under any launcher, if traffic is in flight.
     */
    MPI_Barrier(MPI_COMM_WORLD);
    usleep(100000);
#endif
    MPI_Finalize();
    return 0;
}
