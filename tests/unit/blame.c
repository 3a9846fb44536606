/* The verdict on a job of four ranks, two on n1 and two on n2. */
#include "unit/unit.h"

#include <signal.h>

#include "blame/verdict.h"
#include "blame/words.h"

enum { FINISHED = EXIT_JOINED | EXIT_FINALIZED };

static struct hosts hosts;
static struct rank_table ranks;
static struct world_record *world;
static struct evidence evidence;

static void start_job(uint32_t ranks_per_host)
{
    struct error err;

    hosts = (struct hosts){0};
    hosts_add_list(&hosts, SPAN("n1,n2"), &err);
    rank_table_init(&ranks, &hosts);
    world = rank_table_add_take(&ranks, world_of(2, ranks_per_host));
    evidence_init(&evidence, &ranks, false);
}

static int set_up(void **state)
{
    start_job(2);
    return 0;
}

static int tear_down(void **state)
{
    evidence_fini(&evidence);
    rank_table_fini(&ranks);
    hosts_fini(&hosts);
    return 0;
}

static void start_again(void)
{
    tear_down(NULL);
    set_up(NULL);
}

static struct error verdict(void)
{
    struct blame blame = blame_assign(&evidence);

    return verdict_of(&blame);
}

/* WORDS is NULL for an exit with no details. */
static void exits_saying(uint32_t rank, uint32_t wait_status, uint8_t flags, uint64_t ms,
                         const char *words)
{
    struct death_details d = {.words = span_of(words ? words : "")};
    struct buf wire = {0};

    d.reads_as_error = words_read_as_error(d.words);
    d.chose_to_abort = words_tell_of_own_abort(d.words);
    if (words)
        death_encode(&d, &wire);

    struct rank_exit e = {rank, wait_status, flags, .details = buf_span(&wire)};

    rank_table_note_exit(&ranks, world, &e);
    evidence_note_exit(&evidence, world, &e, false, ms);
    buf_fini(&wire);
}

static void exits(uint32_t rank, uint32_t wait_status, uint8_t flags, uint64_t ms)
{
    exits_saying(rank, wait_status, flags, ms, NULL);
}

static void aborts(uint32_t rank, uint32_t code, uint64_t ms)
{
    evidence_note_abort(&evidence, world, &(struct rank_abort){rank, code, NO_BYTES}, ms);
}

static void assert_verdict(int status, const char *start)
{
    struct error got = verdict();

    got.cause[strlen(start)] = '\0';
    assert_string_equal(got.cause, start);
    assert_int_equal(got.status, status);
}

static void success_says_nothing(void **state)
{
    for (uint32_t rank = 0; rank < 4; rank++)
        exits(rank, 0, FINISHED, 0);
    assert_true(!evidence.must_end && !verdict().status && !verdict().cause[0]);
}

static void first_failure_stands_and_the_ended_are_counted(void **state)
{
    exits(3, 3 << 8, 0, 0);
    assert_true(evidence.must_end);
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

        aborts(3, (uint32_t)cases[i][0], 0);
        assert_verdict(cases[i][1], text);
        free(text);
    }
}

/* Rank 0 aborts at time 0; the news of rank 1's crash comes later. */
static uint32_t culprit(uint8_t flags, uint64_t later_ms)
{
    start_again();
    aborts(0, 16, 0);
    exits(1, SIGSEGV, flags, later_ms);
    return blame_assign(&evidence).culprit->rank;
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

    assert_string_equal(verdict().hint, text);
    free(text);
}

static void sigsegv_may_follow_from_a_peers_death(void **state)
{
    mpi_ranks_fail(3 << 8, SIGSEGV, 5);
    assert_verdict(3, "rank 0 on n1 exited with status 3");
    assert_rival("rank 2 on n2 was killed by SIGSEGV (Segmentation fault)");
    mpi_ranks_fail(SIGSEGV, 3 << 8, 5);
    assert_verdict(3, "rank 2 on n2 exited with status 3");
    assert_rival("rank 0 on n1 was killed by SIGSEGV (Segmentation fault)");
    mpi_ranks_fail(SIGSEGV, SIGKILL, 5);
    assert_verdict(137, "rank 2 on n2 was killed by SIGKILL");
    assert_int_equal(culprit(EXIT_JOINED, 5), 1);
    assert_rival("rank 0 on n1 called MPI_Abort with code 16");
}

static void ranks_that_crash_together_are_all_named(void **state)
{
    mpi_ranks_fail(SIGSEGV, SIGSEGV, 5);
    assert_string_equal(verdict().cause, "rank 0 on n1 was killed by SIGSEGV (Segmentation fault), "
                                         "and so was rank 2 on n2");
    assert_non_null(strstr(verdict().hint, "cannot tell which of these ranks crashed first"));
    exits(1, SIGSEGV, EXIT_JOINED, 6);
    exits(3, SIGTERM, EXIT_JOINED | EXIT_PROVOKED, 7);
    assert_string_equal(verdict().cause, "rank 0 on n1 was killed by SIGSEGV (Segmentation fault), "
                                         "and so were ranks 1-2; ended 1 other rank");
}

static void many_ranks_that_crash_together_are_counted(void **state)
{
    tear_down(NULL);
    start_job(20);
    for (uint32_t rank = 0; rank <= 16; rank++)
        exits(rank, SIGSEGV, EXIT_JOINED, rank / 8);
    assert_non_null(strstr(verdict().cause, "(Segmentation fault), and so were ranks 1-16"));
    exits(17, SIGSEGV, EXIT_JOINED, 3);
    assert_string_equal(verdict().cause, "rank 0 on n1 was killed by SIGSEGV (Segmentation fault), "
                                         "and so were at least 17 other ranks");
}

static void late_failure_or_abort_is_no_rival(void **state)
{
    mpi_ranks_fail(SIGSEGV, SIGSEGV, 5000);
    assert_string_equal(verdict().hint, "");
    mpi_ranks_fail(3 << 8, 3 << 8, 5);
    assert_string_equal(verdict().hint, "");
    mpi_ranks_fail(SIGSEGV, SIGABRT, 5);
    aborts(3, 16, 6);
    exits(3, 16 << 8, EXIT_JOINED, 7);
    assert_string_equal(verdict().hint, "");
}

static void lost_host_overtakes_only_a_rank_that_had_peers(void **state)
{
    struct error why;

    fail(&why, "lost n2");
    exits(0, 1 << 8, EXIT_JOINED, 0);
    evidence_note_loss(&evidence, 1, LOSS_CUT_OFF, &why, false, 5);
    evidence_note_unaccounted(&evidence, 1);
    evidence_note_unaccounted(&evidence, 1);
    assert_verdict(125, "lost n2; 2 ranks are unaccounted for, the first on n2");
    start_again();
    exits(0, 1 << 8, 0, 0);
    evidence_note_loss(&evidence, 1, LOSS_DEAD, &why, false, 5);
    assert_verdict(1, "rank 0 on n1 exited with status 1");
}

static void each_desertion_has_its_words(void **state)
{
    exits(3, 0, EXIT_JOINED, 0);
    assert_verdict(1, "rank 3 on n2 exited with status 0 without calling MPI_Finalize");
    start_again();
    exits(3, 0, 0, 0);
    assert_false(evidence.must_end);
    exits(0, 0, FINISHED, 0);
    assert_verdict(1, "rank 3 on n2 exited with status 0 without calling MPI_Init");
    start_again();
    exits(3, 0, FINISHED, 0);
    evidence_note_desertion(&evidence, world, 3, 0);
    assert_verdict(1, "rank 3 on n2 exited with status 0 while other ranks wait");
}

static void keep_going_ends_only_for_a_fence(void **state)
{
    evidence.keep_going = true;
    exits(1, 3 << 8, 0, 0);
    exits(2, 4 << 8, 0, 0);
    assert_false(evidence.must_end);
    assert_verdict(3, "rank 1 on n1 exited with status 3; 1 more failed after it");
    evidence_note_desertion(&evidence, world, 1, 0);
    assert_true(evidence.must_end);
    assert_verdict(3, "rank 1 on n1 exited with status 3");
}

static void program_that_never_joined_draws_a_warning(void **state)
{
    for (uint32_t rank = 0; rank < 4; rank++)
        exits(rank, 0, rank == 2 ? EXIT_LINKS_MPI : 0, 0);
    evidence_note_world_ended(&evidence, world);
    assert_int_equal(verdict().status, 0);
    assert_holds(evidence.solo_warning->cause, "rank 2 on n2 never joined the job");
}

static void exit_without_finalize_outranks_the_abort_that_it_caused(void **state)
{
    aborts(0, 16, 0);
    exits(0, 16 << 8, EXIT_JOINED, 1);
    assert_true(evidence_wants_roll_call(&evidence, 1));
    exits(3, 7 << 8, EXIT_JOINED, 5);
    assert_verdict(7, "rank 3 on n2 exited with status 7");
}

static void programs_own_abort_outranks_the_crash_that_it_caused(void **state)
{
    exits(2, SIGSEGV, EXIT_JOINED, 0);
    aborts(0, 9, 1);
    exits_saying(0, 9 << 8, EXIT_JOINED, 2, "application called MPI_Abort(MPI_COMM_WORLD, 9)");
    assert_verdict(9, "rank 0 on n1 called MPI_Abort with code 9");
}

/* Rank 0 aborts, the hosts are asked, and rank 3 on the second is then found to have crashed. */
static uint32_t culprit_after_roll_call(bool answered, uint8_t flags, uint64_t ms)
{
    start_again();
    aborts(0, 16, 0);
    evidence_note_roll_call(&evidence, 0, true);
    evidence_note_roll_call(&evidence, 1, answered);
    exits(3, SIGSEGV, EXIT_JOINED | flags, ms);
    return blame_assign(&evidence).culprit->rank;
}

static void roll_call_and_not_the_clock_decides_who_contends(void **state)
{
    assert_int_equal(culprit_after_roll_call(false, 0, 9000), 3);
    assert_int_equal(culprit_after_roll_call(true, EXIT_WAS_LEAVING, 9000), 3);
    assert_int_equal(culprit_after_roll_call(true, 0, 5), 0);
}

static void certain_culprit_needs_no_roll_call(void **state)
{
    exits(3, SIGKILL, EXIT_JOINED, 0);
    assert_false(evidence_wants_roll_call(&evidence, 0));
}

static void signal_to_the_whole_job_is_no_lost_host(void **state)
{
    struct error why;

    exits(2, SIGTERM, 0, 0);
    fail(&why, "lost n2");
    evidence_note_loss(&evidence, 1, LOSS_DEAD, &why, false, 1);
    assert_verdict(125, "lost n2");
    fail(&why, "interrupted");
    evidence_note_failure(&evidence, CAUSE_INTERRUPT, &why, 2);
    assert_verdict(125, "interrupted");
}

/* Rank 0 fails at time 1000, and muster ends two others that had printed something. */
static size_t candidates(int status, const char *its_words, uint64_t at, const char *others_words)
{
    start_again();
    exits_saying(0, (uint32_t)status, 0, 1000, its_words);
    exits_saying(1, SIGTERM, EXIT_PROVOKED, at, others_words);
    exits_saying(2, SIGTERM, EXIT_PROVOKED, at, others_words);
    return blame_assign(&evidence).ncandidates;
}

static void only_a_different_earlier_error_is_a_candidate(void **state)
{
    const char *lost = "RuntimeError: Connection closed by peer [10.0.0.1]:4";

    assert_int_equal(candidates(256, "OSError: x", 900, "KeyError: y"), 1);
    assert_int_equal(candidates(256, "OSError: x", 1100, "KeyError: y"), 0);
    assert_int_equal(candidates(256, lost, 1100, "KeyError: y"), 1);
    assert_int_equal(candidates(256, "KeyError: y", 999, lost), 0);
    assert_int_equal(candidates(256, "KeyError: 7 in 1", 900, "KeyError: 123 in 2"), 0);
    assert_int_equal(candidates(256, "OSError: x", 900, "step 1"), 0);
    assert_int_equal(candidates(SIGSEGV, "", 900, "KeyError: y"), 0);
    assert_int_equal(candidates(SIGABRT, "", 900, "KeyError: y"), 1);
}

static void flood_of_aborts_does_not_crowd_out_their_cause(void **state)
{
    world = rank_table_add_take(&ranks, world_of(2, 500));
    for (uint32_t rank = 0; rank < 1000; rank++) {
        if (rank != 700)
            aborts(rank, 16, 0);
        exits(rank, (rank == 700 ? 7 : 16) << 8, EXIT_JOINED, 0);
    }
    assert_int_equal(evidence.count, OBSERVATIONS_KEPT);
    assert_verdict(7, "rank 700 on n2 exited with status 7");
}

#define OF_A_JOB(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

SUITE(blame)
{
    const struct CMUnitTest tests[] = {
        OF_A_JOB(success_says_nothing),
        OF_A_JOB(exit_without_finalize_outranks_the_abort_that_it_caused),
        OF_A_JOB(programs_own_abort_outranks_the_crash_that_it_caused),
        OF_A_JOB(roll_call_and_not_the_clock_decides_who_contends),
        OF_A_JOB(certain_culprit_needs_no_roll_call),
        OF_A_JOB(signal_to_the_whole_job_is_no_lost_host),
        OF_A_JOB(only_a_different_earlier_error_is_a_candidate),
        OF_A_JOB(flood_of_aborts_does_not_crowd_out_their_cause),
        OF_A_JOB(first_failure_stands_and_the_ended_are_counted),
        OF_A_JOB(abort_is_never_a_success),
        OF_A_JOB(crash_overtakes_the_abort_that_it_caused),
        OF_A_JOB(sigsegv_may_follow_from_a_peers_death),
        OF_A_JOB(ranks_that_crash_together_are_all_named),
        OF_A_JOB(many_ranks_that_crash_together_are_counted),
        OF_A_JOB(late_failure_or_abort_is_no_rival),
        OF_A_JOB(lost_host_overtakes_only_a_rank_that_had_peers),
        OF_A_JOB(each_desertion_has_its_words),
        OF_A_JOB(keep_going_ends_only_for_a_fence),
        OF_A_JOB(program_that_never_joined_draws_a_warning),
    };

    return cmocka_run_group_tests_name("blame", tests, NULL, NULL);
}
