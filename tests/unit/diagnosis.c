#include "unit/unit.h"

#include <signal.h>

#include "job/postmortem.h"
#include "rank/crash.h"
#include "status/stack.h"
#include "unit/saved_host.h"

static void assert_gives(void (*convert)(struct span, struct buf *), const char *text,
                         const char *expected)
{
    struct buf out = {0};

    convert(span_of(text), &out);
    assert_string_equal(buf_string(&out), expected);
    buf_fini(&out);
}

static void details_survive_the_wire_and_nothing_shorter_does(void **state)
{
    struct death_details sent = {42, OOM_YES, CORE_FILE, SPAN("/core"), SPAN("a\nb\n"), true, 7};
    struct death_details got;
    struct buf wire = {0}, again = {0};

    death_encode(&sent, &wire);
    assert_true(death_decode(&got, buf_span(&wire)));
    assert_true(got.pid == 42 && got.oom == OOM_YES && got.core_kind == CORE_FILE &&
                span_is(got.core, "/core") && span_is(got.words, "a\nb\n") && got.reads_as_error &&
                got.age_ms == 7);
    for (size_t length = 0; length < wire.len; length++) {
        assert_false(death_decode(&got, (struct span){wire.ptr, length}));
        assert_true(got.pid == 0 && got.words.len == 0);
    }
    sent.oom = OOM_YES + 1;
    death_encode(&sent, &again);
    assert_false(death_decode(&got, buf_span(&again)));
    buf_fini(&wire);
    buf_fini(&again);
}

static void last_three(struct span text, struct buf *out)
{
    last_lines(text, 3, out);
}

static void gist(struct span text, struct buf *out)
{
    buf_add(out, words_gist(text));
}

static void last_words_are_what_a_terminal_would_show(void **state)
{
    struct buf tail = {0};

    assert_gives(last_three, "a\nb\n\nc\r\n\r10%\r20%", "b\nc\n20%\n");
    assert_gives(last_three, "\033[1;31mred\033[0m\n\n", "red\n");
    assert_gives(last_three, "\n \n", "");
    assert_gives(gist, "Traceback (most\n  File\nKeyError: 1\ncleaning up\n", "KeyError: 1");
    assert_gives(gist, "OSError: old\nTraceback (most\n  File\nBadBatch\n", "BadBatch");
    assert_false(words_read_as_error(SPAN("step 9 error = 1e-9")));
    for (unsigned i = 0; i < 3000; i++)
        tail_add(&tail, i % 2 ? SPAN("odd\n") : SPAN("even\n"));
    assert_int_equal(tail.len, LAST_WORDS_MAX);
    assert_string_equal(buf_string(&tail) + tail.len - 9, "even\nodd\n");
    buf_fini(&tail);
}

static void error_file_gives_its_traceback(void **state)
{
    assert_gives(error_file_parse,
                 "{\"message\": {\"message\": \"E: \\\"py_callstack\\\": \\\"x\", \"extraInfo\": "
                 "{\"py_callstack\": \"T\\n  \\\"f\\\\\\\"\\nE: \\u00e9\\u20ac\\n\"}}}",
                 "T\n  \"f\\\"\nE: \xc3\xa9\xe2\x82\xac\n");
    assert_gives(error_file_parse, "{\"message\" :\n\"short\", \"timestamp\": 1}", "short");
    assert_gives(error_file_parse, "{\"message\": \"cut \\", "cut ");
    assert_gives(error_file_parse, "plain", "plain");
}

static void add(struct postmortem *p, uint32_t rank, int status, int64_t at, const char *words)
{
    struct death_details d = {.words = span_of(words)};
    struct buf wire = {0};

    d.reads_as_error = words_read_as_error(d.words);
    death_encode(&d, &wire);
    postmortem_add(
        p, (struct failure){0, rank, 0, (uint32_t)status, .is_culprit = rank == 0, .at = at},
        buf_span(&wire));
    buf_fini(&wire);
}

/* Rank 0 is blamed, at time 1000. */
static size_t candidates(int status, const char *its_words, int64_t at, const char *others_words)
{
    const struct failure *found[CANDIDATES_MAX];
    struct postmortem p = {0};

    add(&p, 0, status, 1000, its_words);
    add(&p, 1, 256, at, others_words);
    add(&p, 2, 256, at, others_words);

    size_t count = postmortem_candidates(&p, postmortem_find(&p, 0, 0), found);
    postmortem_fini(&p);
    return count;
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

static void a_flood_of_failures_keeps_the_culprit_and_the_earliest(void **state)
{
    struct postmortem p = {0};

    add(&p, 0, 256, 5000, "late");
    for (uint32_t rank = 1; rank < 1000; rank++)
        add(&p, rank, 256, rank == 700 ? -1 : (int64_t)rank, "x");
    assert_int_equal(p.count, FAILURES_KEPT);
    assert_int_equal(p.v[0].rank, 700);
    assert_true(span_is(postmortem_find(&p, 0, 0)->death.words, "late"));
    postmortem_fini(&p);
}

static void place_of(struct span printed, struct buf *out)
{
    struct buf stack = {0};

    stack_parse(printed, &stack);
    stack_place(buf_span(&stack), out);
    buf_fini(&stack);
}

static void stacks_end_at_the_outermost_mpi_call(void **state)
{
    assert_gives(place_of,
                 "TID 7:\n#0  0x7f01 poll@@GLIBC_2.2\n#1  0x7f02 PMPI_Wait\n#2  0x7f03 PMPI_Recv\n"
                 "#3  0x5501 main\n    /my src/app.c:37:5\n#4  0x7f04 __libc_start_main\n",
                 "MPI_Recv at app.c:37");
    assert_gives(place_of,
                 "#0  opal_progress () from /l.so\n#1  0x7f in PMPI_Barrier () from /l.so\n"
                 "#2  0x55 in step (s=0x1 \") at x:1\") at src/app.c:41\n",
                 "MPI_Barrier at app.c:41");
    assert_gives(place_of, "#0 0x1 PMPI_Bcast\n#1 0x2 ompi_bcast_f\n#2 0x3 MAIN__\n",
                 "MPI_Bcast from MAIN__");
    assert_gives(place_of, "#0 0x1 MPIR_Wait\n#1 0x2\n#2 0x3 main\n    a.c:5\n",
                 "an MPI call at a.c:5");
    assert_gives(place_of, "#0 0x1 mpi_helper\n    a.c:2\n#0 0x2 MPI_Send\n",
                 "mpi_helper at a.c:2");
    assert_gives(stack_describe, "poll\nPMPI_Recv\trecv.c:1\nf\ta.c:3\nmain\ta.c:9\n_start\n",
                 "    MPI_Recv\n    f at a.c:3\n    main at a.c:9\n");
}

static void oom_killer_is_judged_by_the_hosts_count_and_the_cgroups(void **state)
{
    uint64_t before = oom_kills(saved_root);

    assert_int_equal(oom_judge(saved_root, &before), OOM_UNKNOWN);
    saved_put("pgfault 9\noom_kill 5", "proc/vmstat");
    before = oom_kills(saved_root);
    assert_int_equal(oom_judge(saved_root, &before), OOM_NO);

    saved_put("oom_kill 9", "proc/vmstat");
    saved_put("0::/job", "proc/self/cgroup");
    saved_put("oom 1\noom_kill 0", "sys/fs/cgroup/job/memory.events");
    assert_int_equal(oom_judge(saved_root, &before), OOM_LIKELY);
    saved_put("oom 1\noom_kill 1", "sys/fs/cgroup/job/memory.events");
    assert_int_equal(oom_judge(saved_root, &before), OOM_YES);

    saved_put("5:cpu:/\n4:memory:/job\n0::/", "proc/self/cgroup");
    saved_put("oom_kill_disable 0\noom_kill 1", "sys/fs/cgroup/memory/memory.oom_control");
    assert_int_equal(oom_judge(saved_root, &before), OOM_YES);
    saved_put("oom_kill_disable 1\noom_kill 0", "sys/fs/cgroup/memory/job/memory.oom_control");
    assert_int_equal(oom_judge(saved_root, &before), OOM_LIKELY);
    assert_int_equal(oom_judge(saved_root, &before), OOM_NO); /* all four are accounted for */
}

static void assert_core(const char *pattern, enum core_kind kind, const char *expected)
{
    struct buf name = {0};

    saved_put(pattern, "proc/sys/kernel/core_pattern");
    assert_int_equal(core_locate(saved_root, 42, SIGSEGV, "/run", &name), kind);
    assert_string_equal(buf_string(&name), expected);
    buf_fini(&name);
}

static void core_file_follows_the_pattern(void **state)
{
    assert_core("core", CORE_FILE, "/run/core");
    saved_put("1", "proc/sys/kernel/core_uses_pid");
    assert_core("core", CORE_FILE, "/run/core.42");
    assert_core("/var/%e.%p.%s%%%", CORE_FILE, "/var/*.42.11%");
    assert_core("|/lib/systemd-coredump %P %u", CORE_PIPED, "/lib/systemd-coredump");
}

static void any_mix_of_their_marks_is_parsed_safely(void **state)
{
    static const char *const pieces[] = {
        "#0 ",   "#1 ",  "0x1 ",  "in ", "PMPI_",  "mpi_",         "_",         "MPIR_", "main",
        ") at ", "    ", "/",     ":",   "7",      "\n",           "\r",        "\t",    "\"",
        "\\",    "\\u",  "\033[", "m",   "Error:", "\"message\":", "Traceback", "\xff"};
    void (*const parsers[])(struct span, struct buf *) = {
        place_of, stack_describe, stack_place, stack_names, error_file_parse, last_three, gist};
    struct buf text = {0}, out = {0};

    for (uint64_t round = 0, random = 1; round < 3000; round++, buf_clear(&text)) {
        for (uint64_t n = next_random(&random) % 30; n; n--)
            buf_puts(&text, pieces[next_random(&random) % LENGTH(pieces)]);

        char *exact = memcpy(xcalloc(MAX(text.len, 1), 1), buf_string(&text), text.len);
        for (size_t i = 0; i < LENGTH(parsers); i++, buf_clear(&out)) {
            parsers[i]((struct span){exact, text.len}, &out);
            assert_true(out.len <= 16 * (text.len + 1));
            assert_false(i < 3 && span_has(buf_span(&out), '\033'));
        }
        free(exact);
    }
    buf_fini(&text);
    buf_fini(&out);
}

SUITE(diagnosis)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(details_survive_the_wire_and_nothing_shorter_does),
        cmocka_unit_test(last_words_are_what_a_terminal_would_show),
        cmocka_unit_test(error_file_gives_its_traceback),
        cmocka_unit_test(only_a_different_earlier_error_is_a_candidate),
        cmocka_unit_test(a_flood_of_failures_keeps_the_culprit_and_the_earliest),
        cmocka_unit_test(stacks_end_at_the_outermost_mpi_call),
        cmocka_unit_test_setup_teardown(oom_killer_is_judged_by_the_hosts_count_and_the_cgroups,
                                        saved_host_set_up, saved_host_tear_down),
        cmocka_unit_test_setup_teardown(core_file_follows_the_pattern, saved_host_set_up,
                                        saved_host_tear_down),
        cmocka_unit_test(any_mix_of_their_marks_is_parsed_safely),
    };

    return cmocka_run_group_tests_name("diagnosis", tests, NULL, NULL);
}
