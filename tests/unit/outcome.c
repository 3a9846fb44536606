/* The verdict on a job of four ranks, two on n1 and two on n2. */
#include "unit/unit.h"

#include <signal.h>

#include "job/outcome.h"

enum { FINISHED = EXIT_JOINED | EXIT_FINALIZED };

static struct hosts hosts;
static struct rank_table ranks;
static struct world_record *world;
static struct outcome o;

static int set_up(void **state)
{
    struct error err;

    hosts = (struct hosts){0};
    hosts_add_list(&hosts, SPAN("n1,n2"), &err);
    rank_table_init(&ranks, &hosts);
    world = rank_table_add_take(&ranks, world_of(2, 2));
    o = (struct outcome){.ranks = &ranks};
    return 0;
}

static int tear_down(void **state)
{
    rank_table_fini(&ranks);
    hosts_fini(&hosts);
    return 0;
}

static void start_again(void)
{
    tear_down(NULL);
    set_up(NULL);
}

static void exits(uint32_t rank, uint32_t wait_status, uint8_t flags, uint64_t ms)
{
    struct rank_exit e = {rank, wait_status, flags};

    rank_table_note_exit(&ranks, world, &e);
    outcome_exit(&o, world, &e, ms);
}

static void assert_verdict(int status, const char *start)
{
    struct error verdict = outcome_verdict(&o);

    verdict.cause[strlen(start)] = '\0';
    assert_string_equal(verdict.cause, start);
    assert_int_equal(verdict.status, status);
}

static void success_says_nothing(void **state)
{
    for (uint32_t rank = 0; rank < 4; rank++)
        exits(rank, 0, FINISHED, 0);
    assert_true(!o.must_end && !outcome_verdict(&o).status && !outcome_verdict(&o).cause[0]);
}

static void first_failure_stands_and_the_ended_are_counted(void **state)
{
    exits(3, 3 << 8, 0, 0);
    assert_true(o.must_end);
    exits(0, SIGTERM, EXIT_PROVOKED, 1);
    assert_verdict(3, "rank 3 on n2 exited with status 3; ended 1 other rank");
    exits(1, SIGKILL, EXIT_PROVOKED, 1);
    exits(2, 0, EXIT_PROVOKED | EXIT_JOINED, 1);
    assert_verdict(3, "rank 3 on n2 exited with status 3; ended the other 3 ranks");
}

static void abort_is_never_a_success(void **state)
{
    static const int cases[][2] = {{0, 1}, {256, 1}, {-1, 255}, {7, 7}};

    for (size_t i = 0; i < LENGTH(cases); i++, start_again()) {
        char *text = xformat("rank 3 on n2 called MPI_Abort with code %d", cases[i][0]);

        outcome_abort(&o, world, 3, (uint32_t)cases[i][0], NO_BYTES, 0);
        assert_verdict(cases[i][1], text);
        free(text);
    }
}

/* Rank 0 aborts at time 0; the news of rank 1's crash comes later. */
static uint32_t culprit(uint8_t flags, uint64_t later_ms)
{
    start_again();
    outcome_abort(&o, world, 0, 16, NO_BYTES, 0);
    exits(1, SIGSEGV, flags, later_ms);
    return o.culprit.rank;
}

static void crash_overtakes_the_abort_that_it_caused(void **state)
{
    assert_int_equal(culprit(EXIT_JOINED, 5), 1);
    assert_int_equal(culprit(EXIT_JOINED | EXIT_PROVOKED, 5), 0);
    assert_int_equal(culprit(EXIT_JOINED, 5000), 0);
}

static void mpi_ranks_fail(uint32_t first, uint32_t second, uint64_t later_ms)
{
    start_again();
    exits(0, first, EXIT_JOINED, 0);
    exits(2, second, EXIT_JOINED, later_ms);
}

static void assert_rival(const char *cause)
{
    char *text = xformat("this may have come first: %s", cause);

    assert_string_equal(outcome_verdict(&o).hint, text);
    free(text);
}

static void sigsegv_may_follow_from_a_peers_death(void **state)
{
    mpi_ranks_fail(3 << 8, SIGSEGV, 5);
    assert_verdict(3, "rank 0 on n1 exited with status 3");
    assert_rival("rank 2 on n2 was killed by SIGSEGV (Segmentation fault)");
    mpi_ranks_fail(SIGSEGV, SIGSEGV, 5);
    assert_verdict(139, "rank 0 on n1 was killed by SIGSEGV");
    assert_rival("rank 2 on n2 was killed by SIGSEGV (Segmentation fault)");
    mpi_ranks_fail(SIGSEGV, 3 << 8, 5);
    assert_rival("rank 2 on n2 exited with status 3");
    mpi_ranks_fail(SIGSEGV, SIGKILL, 5);
    assert_verdict(137, "rank 2 on n2 was killed by SIGKILL");
    assert_int_equal(culprit(EXIT_JOINED, 5), 1);
    assert_rival("rank 0 on n1 called MPI_Abort with code 16");
}

static void late_failure_or_abort_is_no_rival(void **state)
{
    mpi_ranks_fail(SIGSEGV, SIGSEGV, 5000);
    assert_string_equal(outcome_verdict(&o).hint, "");
    mpi_ranks_fail(3 << 8, 3 << 8, 5);
    assert_string_equal(outcome_verdict(&o).hint, "");
    mpi_ranks_fail(SIGSEGV, SIGABRT, 5);
    outcome_abort(&o, world, 3, 16, NO_BYTES, 6);
    exits(3, 16 << 8, EXIT_JOINED, 7);
    assert_string_equal(outcome_verdict(&o).hint, "");
}

static void lost_host_overtakes_only_a_rank_that_had_peers(void **state)
{
    struct error why;

    fail(&why, "lost n2");
    exits(0, 1 << 8, EXIT_JOINED, 0);
    outcome_lose(&o, LOSS_CUT_OFF, &why, 5);
    outcome_unaccounted(&o, 1);
    outcome_unaccounted(&o, 1);
    assert_verdict(125, "lost n2; 2 ranks are unaccounted for, the first on n2");
    start_again();
    exits(0, 1 << 8, 0, 0);
    outcome_lose(&o, LOSS_DEAD, &why, 5);
    assert_verdict(1, "rank 0 on n1 exited with status 1");
}

static void each_desertion_has_its_words(void **state)
{
    exits(3, 0, EXIT_JOINED, 0);
    assert_verdict(1, "rank 3 on n2 exited with status 0 without calling MPI_Finalize");
    start_again();
    exits(3, 0, 0, 0);
    assert_false(o.must_end);
    exits(0, 0, FINISHED, 0);
    assert_verdict(1, "rank 3 on n2 exited with status 0 without calling MPI_Init");
    start_again();
    exits(3, 0, FINISHED, 0);
    outcome_deserted(&o, world, 3, 0);
    assert_verdict(1, "rank 3 on n2 exited with status 0 while other ranks wait");
}

static void keep_going_ends_only_for_a_fence(void **state)
{
    o.keep_going = true;
    exits(1, 3 << 8, 0, 0);
    exits(2, 4 << 8, 0, 0);
    assert_false(o.must_end);
    assert_verdict(3, "rank 1 on n1 exited with status 3; 1 more failed after it");
    outcome_deserted(&o, world, 1, 0);
    assert_true(o.must_end);
    assert_verdict(3, "rank 1 on n1 exited with status 3");
}

static void program_that_never_joined_draws_a_warning(void **state)
{
    for (uint32_t rank = 0; rank < 4; rank++)
        exits(rank, 0, rank == 2 ? EXIT_LINKS_MPI : 0, 0);
    outcome_world_ended(&o, world);
    assert_int_equal(outcome_verdict(&o).status, 0);
    assert_holds(o.solo_warning.cause, "rank 2 on n2 never joined the job");
}

#define OF_A_JOB(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

SUITE(outcome)
{
    const struct CMUnitTest tests[] = {
        OF_A_JOB(success_says_nothing),
        OF_A_JOB(first_failure_stands_and_the_ended_are_counted),
        OF_A_JOB(abort_is_never_a_success),
        OF_A_JOB(crash_overtakes_the_abort_that_it_caused),
        OF_A_JOB(sigsegv_may_follow_from_a_peers_death),
        OF_A_JOB(late_failure_or_abort_is_no_rival),
        OF_A_JOB(lost_host_overtakes_only_a_rank_that_had_peers),
        OF_A_JOB(each_desertion_has_its_words),
        OF_A_JOB(keep_going_ends_only_for_a_fence),
        OF_A_JOB(program_that_never_joined_draws_a_warning),
    };

    return cmocka_run_group_tests_name("outcome", tests, NULL, NULL);
}
