/* solver [STEPS]: a small MPI program that can be restarted. It estimates pi, and keeps its state in
 * the file solver.checkpoint. On SIGUSR1 it saves, and exits with 3. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { SLICES_PER_STEP = 1000, SAVE_EVERY = 10 };

struct state {
    long step;
    double sum;
};

static volatile sig_atomic_t warned;

static void note_warning(int number)
{
    warned = number;
}

static struct state load(void)
{
    struct state s = {0};
    FILE *file = fopen("solver.checkpoint", "rb");

    if (file && fread(&s, sizeof s, 1, file) != 1)
        s = (struct state){0};
    if (file)
        fclose(file);
    return s;
}

/* The rename is atomic, so a crash leaves the old checkpoint or the new one, and never a part. */
static void save(struct state s)
{
    FILE *file = fopen("solver.checkpoint.new", "wb");

    if (!file || fwrite(&s, sizeof s, 1, file) != 1 || fclose(file) != 0 ||
        rename("solver.checkpoint.new", "solver.checkpoint") != 0) {
        perror("solver.checkpoint");
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    printf("saved step %ld\n", s.step);
}

/* This rank's share of one step of the integral of 4 / (1 + x * x) from 0 to 1. */
static double work(long step, long steps, int rank, int size)
{
    double width = 1.0 / (double)(steps * SLICES_PER_STEP), sum = 0;

    for (long slice = rank; slice < SLICES_PER_STEP; slice += size) {
        double x = ((double)(step * SLICES_PER_STEP + slice) + 0.5) * width;

        sum += 4 / (1 + x * x) * width;
    }
    nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL); /* stands for real work */
    return sum;
}

int main(int argc, char **argv)
{
    long steps = argc > 1 ? strtol(argv[1], NULL, 10) : 30;
    struct sigaction handler = {.sa_handler = note_warning, .sa_flags = SA_RESTART};
    int rank, size, stop = 0;

    sigaction(SIGUSR1, &handler, NULL);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    struct state s = load();

    MPI_Bcast(&s, sizeof s, MPI_BYTE, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d ranks start at step %ld\n", size, s.step);
    while (s.step < steps && !stop) {
        /* The ranks hear a signal at different moments, so they agree on the step to stop at. */
        double shared[] = {work(s.step++, steps, rank, size), warned};

        MPI_Allreduce(MPI_IN_PLACE, shared, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        s.sum += shared[0];
        stop = shared[1] > 0;
        if (rank == 0 && (stop || s.step % SAVE_EVERY == 0))
            save(s);
    }
    if (rank == 0 && !stop)
        printf("pi is %.8f\n", s.sum);
    MPI_Finalize();
    return stop ? 3 : 0;
}
