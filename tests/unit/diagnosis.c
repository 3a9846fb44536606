#include "unit/unit.h"

#include <signal.h>

#include "blame/words.h"
#include "rank/crash.h"
#include "unit/saved_host.h"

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
        tail_add(&tail, i % 2 ? SPAN("odd\n") : SPAN("even\n"), LAST_WORDS_MAX);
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

static void libraries_frames_and_abort_notices_are_left_out(void **state)
{
#define IN_LIBRARY "[rank1]:   File \"/e/site-packages/t.py\", line 2, in f\n[rank1]:     g()\n"
#define IN_PROGRAM "[rank1]:   File \"train.py\", line 9, in main\n[rank1]:     model(x)\n"
    assert_gives(
        words_condense,
        "Traceback\n" IN_PROGRAM
        "[rank1]:     ^^^^^^^^\n" IN_LIBRARY IN_LIBRARY IN_LIBRARY IN_LIBRARY "KeyError: 1\n",
        "Traceback\n" IN_PROGRAM "  ... 3 frames in libraries\n" IN_LIBRARY "KeyError: 1\n");
    assert_gives(words_condense, IN_PROGRAM IN_LIBRARY IN_LIBRARY,
                 IN_PROGRAM IN_LIBRARY IN_LIBRARY);
    assert_gives(words_condense,
                 "a\n---------\nMPI_ABORT was invoked on rank 0\nNOTE\n---------\nb\n", "a\nb\n");
    assert_gives(words_condense, "---------\nFatal error:\n---------\n",
                 "---------\nFatal error:\n---------\n");
}

/* The verdict on a SIGKILL, if the counts were these before the rank started and are these now. */
static enum oom_finding judge_kill(const char *cgroup_file, unsigned host_before,
                                   unsigned cgroup_before, unsigned host, unsigned cgroup)
{
    struct oom_kills before = {host_before, cgroup_before};
    char *of_host = xformat("pgfault 9\noom_kill %u", host),
         *of_cgroup = xformat("oom 1\noom_kill %u", cgroup);

    saved_put(of_host, "proc/vmstat");
    saved_put(of_cgroup, "sys/fs/cgroup/%s", cgroup_file);
    free(of_host);
    free(of_cgroup);

    enum oom_finding verdict = oom_judge(saved_root, &before);

    if (host == host_before + 1)
        assert_int_equal(oom_judge(saved_root, &before), OOM_NO); /* one kill explains one death */
    return verdict;
}

static void oom_killer_is_judged_by_the_hosts_count_and_the_cgroups(void **state)
{
    struct oom_kills before = oom_kills(saved_root);

    assert_int_equal(oom_judge(saved_root, &before), OOM_UNKNOWN);
    assert_int_equal(judge_kill("other/memory.events", 5, 0, 6, 1), OOM_LIKELY);
    saved_put("0::/job", "proc/self/cgroup");
    assert_int_equal(judge_kill("job/memory.events", 5, 0, 5, 0), OOM_NO);
    assert_int_equal(judge_kill("job/memory.events", 5, 0, 6, 1), OOM_YES);
    assert_int_equal(judge_kill("job/memory.events", 5, 1, 6, 1), OOM_NO); /* an earlier job's */
    saved_put("5:cpu:/\n4:memory:/job\n0::/", "proc/self/cgroup");
    assert_int_equal(judge_kill("memory/memory.oom_control", 5, 1, 6, 2), OOM_YES);
    assert_int_equal(judge_kill("memory/job/memory.oom_control", 5, 0, 6, 0), OOM_NO);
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
        "    ",      "/",    ":",         "7",         "\n",         "\r",     "\t",
        "\"",        "\\",   "\\u",       "\033[",     "m",          "Error:", "\"message\":",
        "Traceback", "\xff", "  File \"", "\", line ", "-packages/", "^"};
    void (*const parsers[])(struct span, struct buf *) = {error_file_parse, last_three, gist,
                                                          words_condense};
    struct buf text = {0}, out = {0};

    for (uint64_t round = 0, random = 1; round < 3000; round++, buf_clear(&text)) {
        for (uint64_t n = next_random(&random) % 30; n; n--)
            buf_puts(&text, pieces[next_random(&random) % LENGTH(pieces)]);

        char *exact = memcpy(xcalloc(MAX(text.len, 1), 1), buf_string(&text), text.len);
        for (size_t i = 0; i < LENGTH(parsers); i++, buf_clear(&out)) {
            parsers[i]((struct span){exact, text.len}, &out);
            assert_true(out.len <= 16 * (text.len + 1));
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
        cmocka_unit_test(libraries_frames_and_abort_notices_are_left_out),
        cmocka_unit_test_setup_teardown(oom_killer_is_judged_by_the_hosts_count_and_the_cgroups,
                                        saved_host_set_up, saved_host_tear_down),
        cmocka_unit_test_setup_teardown(core_file_follows_the_pattern, saved_host_set_up,
                                        saved_host_tear_down),
        cmocka_unit_test(any_mix_of_their_marks_is_parsed_safely),
    };

    return cmocka_run_group_tests_name("diagnosis", tests, NULL, NULL);
}
