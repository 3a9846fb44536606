/* Names, the reading of stacks, and what the launcher concludes from stacks and profiles. */
#include "unit/unit.h"

#include "pmi/ops.h"
#include "stack/demangle.h"
#include "status/hang.h"
#include "status/profile.h"
#include "status/slow_rank.h"
#include "status/stack.h"
#include "tree/stack_merge.h"

static void symbols_become_readable_names(void **state)
{
    static const char *const cases[][2] = {
        {"poll@@GLIBC_2.2.5", "poll"},
        {"solve.constprop.0", "solve"},
        {"main._omp_fn.1", "main (OpenMP region)"},
        {"_Z5solvePdi", "solve"},
        {"_ZL4stepv", "step"},
        {"_ZN4c10d4Work4waitENSt6chrono8durationIlSt5ratioILl1ELl1000EEEE", "c10d::Work::wait"},
        {"_ZNSt6vectorIN3c106IValueESaIS1_EE9push_backEOS1_", "std::vector::push_back"},
        {"_ZN1AILN3c1010ScalarTypeE6ELi12EE3runEv", "A::run"},
        {"_ZN12_GLOBAL__N_14GridD2Ev", "(anonymous namespace)::Grid::~Grid"},
        {"_ZZN4gloo3Foo3runB5cxx11EvENKUlRKiE0_clES2_", "gloo::Foo::run::{lambda}::operator()"},
        {"__grid_MOD_exchange", "grid::exchange"},
        {"grid_mp_exchange_", "grid::exchange"},
        {"_QMgridPexchange", "grid::exchange"},
        {"_Z", "_Z"},
    };

    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_gives(demangle, cases[i][0], cases[i][1]);
}

#define IN_RECV                                                                                    \
    "spoll\nmopal_progress\nmPMPI_Wait\nmPMPI_Recv\nnmain\tapp.c:37\ns__libc_start_main\nn_"       \
    "start\n"
#define IN_BARRIER "ssched_yield\nmPMPI_Barrier\nnmain\tapp.c:41\n"
#define IN_FINALIZE "susleep\nmompi_mpi_finalize\nnmain\tapp.c:50\n"
#define IN_LOADER                                                                                  \
    "tchild\tpython\nsclock_nanosleep\nitime_sleep\np__getitem__\tdata.py:88\nyfetch\tfetch.py:"   \
    "5\n"
#define IN_ALL_REDUCE                                                                              \
    "spthread_cond_wait\nlc10d::Work::wait\nyall_reduce\tdistributed_c10d.py:9\n"                  \
    "ywrapper\tc10d_logger.py:8\nptrain\ttrain.py:57\niPy_RunMain\n"

static void stacks_end_at_the_outermost_call(void **state)
{
    assert_gives(stack_place, IN_RECV, "MPI_Recv at app.c:37");
    assert_gives(stack_place, IN_FINALIZE, "MPI_Finalize at app.c:50");
    assert_gives(stack_place, "mPMPI_Bcast\nmmpi_bcast_f08_\nnMAIN__\n", "MPI_Bcast from MAIN__");
    assert_gives(stack_place, "mMPIR_Wait\nmlibmpi.so.12+0x10\nnmain\ta.c:5\n",
                 "an MPI call at a.c:5");
    assert_gives(stack_place, "nmpi_setup_\ta.f90:2\ntthread\nmMPI_Send\n",
                 "mpi_setup_ at a.f90:2");
    assert_gives(stack_place, "slibc.so.6+0x1\nsnanosleep\nssleep\nnapp+0x12\n", "sleep");
    assert_gives(stack_place, IN_ALL_REDUCE, "all_reduce at train.py:57");
    assert_gives(stack_whereabouts, IN_LOADER, "at data.py:88");
    assert_gives(stack_function, IN_LOADER, "__getitem__ (data.py)");
    assert_gives(stack_describe, IN_RECV, "    MPI_Recv\n    main at app.c:37\n");
    assert_gives(stack_describe, IN_ALL_REDUCE, "    all_reduce\n    train at train.py:57\n");
}

static void status_of_a_rank_survives_the_wire(void **state)
{
    struct rank_status sent = {.world = 1,
                               .rank = 2,
                               .pid = 3,
                               .phase = 4,
                               .state = 'D',
                               .cpu_us = 5,
                               .resident_bytes = 6,
                               .exception = SPAN("E"),
                               .call = SPAN("C"),
                               .stack_id = 7,
                               .stack_tid = 8,
                               .stack_state = 'T'};
    struct buf wire = {0};

    rank_status_encode(&sent, &wire);

    struct reader r = reader_of(buf_span(&wire));
    struct rank_status got = rank_status_decode(&r);
    assert_true(reader_done(&r) && got.world == 1 && got.rank == 2 && got.pid == 3 &&
                got.phase == 4 && got.state == 'D' && got.cpu_us == 5 && got.resident_bytes == 6 &&
                span_is(got.exception, "E") && span_is(got.call, "C") && got.stack_id == 7 &&
                got.stack_tid == 8 && got.stack_state == 'T');
    buf_fini(&wire);
}

static void a_stack_is_passed_on_once_for_each_query(void **state)
{
    struct buf twice = {0}, fresh = {0};
    struct table passed = {0};

    stack_text_encode(stack_text_of(SPAN(IN_RECV)), &twice);
    stack_text_encode(stack_text_of(SPAN(IN_RECV)), &twice);

    struct message m = {.type = MSG_STATUS, .status = {.serial = 1, .stacks = buf_span(&twice)}};
    stacks_merge(&passed, &m, &fresh);
    stacks_merge(&passed, &m, &fresh);
    assert_int_equal(fresh.len, twice.len / 2);
    m.status.serial++;
    stacks_merge(&passed, &m, &fresh);
    assert_int_equal(fresh.len, twice.len);
    table_fini(&passed, NULL);
    buf_fini(&twice);
    buf_fini(&fresh);
}

/* A finished survey of ranks on one host. */
enum { RANKS_MAX = 512 };

struct example {
    struct host host;
    struct hosts hosts;
    struct rank_table table;
    struct survey survey;
    struct rank_status ranks[RANKS_MAX];
    struct seen_stack stacks[RANKS_MAX];
    struct buf calls[RANKS_MAX];
};

static struct rank_status *add_rank(struct example *e, struct span text)
{
    size_t i = e->survey.count;

    e->host = (struct host){.name = (char *)"n1"};
    e->hosts = (struct hosts){.v = &e->host, .count = 1};
    e->table = (struct rank_table){.hosts = &e->hosts, .total = i + 1, .live = i + 1};
    e->survey = (struct survey){.table = &e->table, .ranks = e->ranks, .count = i + 1};
    buf_add(&e->stacks[i].text, text);
    stack_place(text, &e->stacks[i].place);
    stack_whereabouts(text, &e->stacks[i].whereabouts);
    stack_call(text, &e->calls[i]);
    e->ranks[i] = (struct rank_status){
        .rank = (uint32_t)i, .state = 'S', .call = buf_span(&e->calls[i]), .stack = &e->stacks[i]};
    return &e->ranks[i];
}

static void add_ranks(struct example *e, size_t count, const char *stack)
{
    while (count--)
        add_rank(e, span_of(stack));
}

static void clear(struct example *e)
{
    for (size_t i = 0; i < e->survey.count; i++) {
        buf_fini(&e->stacks[i].text);
        buf_fini(&e->stacks[i].place);
        buf_fini(&e->stacks[i].whereabouts);
        buf_fini(&e->calls[i]);
    }
    e->survey.count = 0;
}

static void assert_verdict(struct example *e, const char *expected)
{
    struct buf out = {0};

    assert_true(hang_explain(&e->survey, &out));
    assert_string_equal(buf_string(&out), expected);
    buf_fini(&out);
    clear(e);
}

static void the_verdict_starts_with_the_likeliest_cause(void **state)
{
    static struct example e;

    add_ranks(&e, 5, IN_ALL_REDUCE);
    add_ranks(&e, 1, IN_LOADER);
    add_ranks(&e, 2, IN_ALL_REDUCE);
    assert_verdict(
        &e, "rank 5 on n1 is at data.py:88, and the other 7 wait in all_reduce at train.py:57");
    add_ranks(&e, 1, IN_BARRIER);
    add_ranks(&e, 1, IN_FINALIZE);
    assert_verdict(&e, "rank 1 on n1 waits in MPI_Finalize at app.c:50, and rank 0 on n1 waits in "
                       "MPI_Barrier at app.c:41");
    add_ranks(&e, 3, IN_FINALIZE);
    add_ranks(&e, 1, IN_BARRIER);
    assert_verdict(&e, "rank 3 on n1 waits in MPI_Barrier at app.c:41, and the other 3 wait in "
                       "MPI_Finalize at app.c:50");
    add_ranks(&e, 3, IN_RECV);
    assert_verdict(&e, "all 3 ranks wait in MPI_Recv at app.c:37");
    add_ranks(&e, 3, IN_BARRIER);
    e.ranks[1].state = 'T';
    assert_verdict(&e, "rank 1 on n1 is stopped, and the other 2 wait in MPI_Barrier at app.c:41");
    add_ranks(&e, 9, IN_BARRIER);
    add_ranks(&e, 1, "nf\ta.c:1\n");
    add_ranks(&e, 1, "nf\ta.c:2\n");
    add_ranks(&e, 1, "nf\ta.c:3\n");
    add_rank(&e, SPAN("krpc_wait_bit_killable\nsread\nnf\ta.c:4\n"))->state = 'D';
    assert_verdict(&e, "rank 12 on n1 is blocked in the kernel (rpc_wait_bit_killable) at a.c:4, "
                       "rank 9 on n1 is at a.c:1, rank 10 on n1 "
                       "is at a.c:2, rank 0 on n1 and 8 others wait in MPI_Barrier at app.c:41, "
                       "and 1 is elsewhere");
}

/* Each of 250 samples finds the rank waiting with a chance of PERCENT. */
static void add_sampled_rank(struct example *e, unsigned percent, uint64_t *random)
{
    struct profile_entry waits = {.is_wait = true, .function = SPAN("MPI_Allreduce")},
                         works = {.function = SPAN("solve")};
    struct buf profile = {0};

    for (int i = 0; i < 250; i++)
        (next_random(random) % 100 < percent ? &waits : &works)->samples++;
    profile_entry_encode(waits, &profile);
    profile_entry_encode(works, &profile);
    add_rank(e, buf_span(&profile));
    buf_fini(&profile);
}

static unsigned count_verdicts(size_t ranks, unsigned usual, unsigned of_rank_1, const char *start)
{
    static struct example e;
    struct buf out = {0};
    uint64_t random = 1;
    unsigned count = 0;

    for (int job = 0; job < 100; job++, buf_clear(&out), clear(&e)) {
        for (size_t i = 0; i < ranks; i++)
            add_sampled_rank(&e, i == 1 ? of_rank_1 : usual, &random);
        slow_rank_text(&e.survey, &out);
        count += strncmp(buf_string(&out), start, strlen(start)) == 0;
    }
    buf_fini(&out);
    return count;
}

/* A rank that is 20% slower makes the others wait for a sixth of the time. */
static void a_slow_rank_is_told_from_chance(void **state)
{
    for (size_t ranks = 2; ranks <= RANKS_MAX; ranks *= 16) {
        assert_in_range(count_verdicts(ranks, 19, 2, "rank 1 on n1 is slow"), 97, 100);
        assert_in_range(count_verdicts(ranks, 30, 30, "the job is balanced"), 97, 100);
    }
}

SUITE(stacks)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(symbols_become_readable_names),
        cmocka_unit_test(stacks_end_at_the_outermost_call),
        cmocka_unit_test(status_of_a_rank_survives_the_wire),
        cmocka_unit_test(a_stack_is_passed_on_once_for_each_query),
        cmocka_unit_test(the_verdict_starts_with_the_likeliest_cause),
        cmocka_unit_test(a_slow_rank_is_told_from_chance),
    };

    return cmocka_run_group_tests_name("stacks", tests, NULL, NULL);
}
