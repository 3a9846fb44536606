// Waits at the bottom of a stack that is awkward to unwind: templates, a lambda, a frame whose size is
// known only at run time, a realigned frame, and a signal handler. With an argument, it spins instead.
#include <alloca.h>
#include <csignal>
#include <cstdio>
#include <unistd.h>

#define KEPT __attribute__((noipa))
static volatile int spins, sink;

KEPT static void handler(int)
{
    std::printf("ready %d\n", getpid());
    std::fflush(stdout);
    while (spins)
        continue;
    sink = pause();
}

namespace grid
{
template <class T, int N> struct Solver {
    KEPT void realigned(int size)
    {
        alignas(64) volatile char block[64];
        volatile char *room = static_cast<char *>(alloca(size));

        block[0] = room[0] = 1;
        sink = std::raise(SIGUSR1) + block[0];
    }
    KEPT void step(T size)
    {
        volatile char large[100000];

        large[size] = 1;
        [&]() KEPT { realigned(size), sink = 1; }();
        sink = large[size];
    }
};
} // namespace grid

int main(int argc, char **)
{
    spins = argc > 1;
    std::signal(SIGUSR1, handler);
    grid::Solver<long, 3>().step(100 * argc);
    return sink;
}
