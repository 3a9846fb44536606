/* What each kind of rank asks of its daemon. Those that are named after a library copy what gets.py
 * saw it ask, from MPI_Init through a barrier and an allreduce to MPI_Finalize. */
#include "sim/rank.h"

#define ASK(...) ((struct ask){__VA_ARGS__})

/* Takes COUNT steps off the front of the program. True if STEP is among them. */
static bool within(uint32_t *step, uint32_t count)
{
    if (*step < count)
        return true;
    *step -= count;
    return false;
}

uint32_t program_last_step(void)
{
    return 3 * sim.s->fences + 2;
}

/* For each fence a put, the fence and a get from the next rank; and perhaps some spawns. */
static struct ask plain(struct rank *r, uint32_t step)
{
    const struct scenario *s = sim.s;
    uint32_t last = program_last_step();

    if (step > last || s->fences == 0)
        return ASK(ASK_EXIT);
    if (step == 0 || step == last)
        return ASK(step ? ASK_FINALIZE : ASK_INIT);
    if (step == last - 1 && !r->spawned && r->rank == 0 && r->spawns++ < s->spawns) {
        r->step--;
        return ASK(ASK_SPAWN);
    }
    if (step % 3 == 2)
        return ASK(ASK_FENCE);
    if (step == last - 1 || !s->put_bytes)
        return ASK(ASK_NOTHING);
    return step % 3 == 1 ? ASK(ASK_PUT, .round = step / 3)
                         : ASK(ASK_GET, (r->rank + 1) % r->size, step / 3 - 1);
}

/* Every rank reads rank 0, to compare transports, and its own host's ranks, which come in one
 * reply. The collectives then need one rank of log2(hosts) hosts. Sizes must be powers of two. */
static struct ask open_mpi(const struct rank *r, uint32_t step)
{
    static const uint8_t opening[] = {ASK_INIT,   ASK_JOB_INFO, ASK_TRIFLE, ASK_TRIFLE, ASK_TRIFLE,
                                      ASK_TRIFLE, ASK_TRIFLE,   ASK_PUT,    ASK_FENCE};
    static const uint8_t closing[] = {ASK_FENCE, ASK_TRIFLE, ASK_FINALIZE, ASK_EXIT};
    uint32_t each = sim.s->each;

    if (within(&step, LENGTH(opening)))
        return ASK(opening[step]);
    if (within(&step, r->rank >= each))
        return ASK(ASK_GET, 0);
    if (within(&step, each > 1))
        return ASK(ASK_GET, r->rank % each ? r->rank - r->rank % each : r->rank + 1);
    if (within(&step, 3))
        return ASK(ASK_FENCE);
    if (within(&step, (uint32_t)__builtin_ctz(r->size / each)))
        return ASK(ASK_GET, r->rank ^ each << step);
    return ASK(closing[step]);
}

/* Rank 0 of each host puts, and reads what every host has put. */
static struct ask mpich5(const struct rank *r, uint32_t step)
{
    static const uint8_t closing[] = {ASK_FENCE, ASK_FINALIZE, ASK_EXIT};
    uint32_t each = sim.s->each;
    bool leads = r->rank % each == 0;

    if (within(&step, 7))
        return ASK(step ? ASK_TRIFLE : ASK_INIT);
    if (within(&step, leads))
        return ASK(ASK_PUT);
    if (within(&step, 1))
        return ASK(ASK_FENCE);
    if (within(&step, leads ? r->size / each : 0))
        return ASK(ASK_GET, step * each);
    return ASK(closing[step]);
}

/* Every rank puts, and the ranks of each host share out the reading of all of it. */
static struct ask mpich4(const struct rank *r, uint32_t step)
{
    static const uint8_t opening[] = {ASK_INIT,  ASK_TRIFLE, ASK_TRIFLE, ASK_TRIFLE, ASK_TRIFLE,
                                      ASK_FENCE, ASK_TRIFLE, ASK_FENCE,  ASK_PUT,    ASK_FENCE};
    static const uint8_t closing[] = {ASK_FENCE, ASK_FINALIZE, ASK_EXIT};
    uint32_t each = sim.s->each, share = r->size / each;

    if (within(&step, LENGTH(opening)))
        return ASK(opening[step]);
    if (within(&step, share))
        return ASK(ASK_GET, r->rank % each * share + step);
    return ASK(closing[step]);
}

struct ask program_request(struct rank *r, uint32_t step)
{
    switch (sim.s->library) {
    case LIBRARY_OPEN_MPI:
        return open_mpi(r, step);
    case LIBRARY_MPICH5:
        return mpich5(r, step);
    case LIBRARY_MPICH4:
        return mpich4(r, step);
    default:
        return plain(r, step);
    }
}
