/* Ranks' stacks, and a large job that hangs until its --timeout has them taken. */
#include <stdio.h>

#include "sim/sim.h"
#include "status/threads.h"

enum { STACK_US = 2000 }; /* of CPU for one rank; `make bench` shows what a PyTorch rank takes */
enum { TIMEOUT_S = 60, VARIANTS = 8, DEPTH = 30 };

REPLACE(pid_t, rank_main_process, pid_t root)
{
    return root;
}

/* Ranks that wait in one call are caught at different points of the library's polling loop. */
REPLACE(struct focus, rank_take_stacks, pid_t main_process, struct table *modules, struct buf *out)
{
    buf_printf(out, "tmain thread\nmpoll_transport_%u\nmPMPI_Allreduce\n",
               (unsigned)sim_draw(VARIANTS));
    for (unsigned i = 0; i < DEPTH; i++)
        buf_printf(out, "nsolver::Multigrid::cycle_on_level_%u\tmultigrid.cpp:%u\n", i, 100 + i);
    sim_spend(sim.current, STACK_US);
    return (struct focus){.tid = main_process, .state = 'R'};
}

int run_hang(uint32_t hosts, uint32_t each)
{
    struct scenario s = {
        .hosts = hosts, .each = each, .fences = 1, .timeout_s = TIMEOUT_S, .costs = measured};

    s.costs.latency = 100;
    s.costs.meters_launcher = true;

    struct result r = simulate(&s);
    if (*r.wrong || r.status != STATUS_TIMEOUT || !r.stacks_us) {
        puts(*r.wrong ? r.wrong : r.verdict);
        return 1;
    }
    printf("%.3f s from the time limit to the stacks; the busiest process moved %.1f MB in the "
           "whole job\n%s\n",
           (double)r.stacks_us / 1e6 - TIMEOUT_S, (double)r.bytes / 1e6, r.verdict);
    return 0;
}
