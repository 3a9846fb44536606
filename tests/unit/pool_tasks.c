/* The file of tasks, its lines' options, and the log. */
#include <string.h>

#include "pool/task_file.h"
#include "pool/task_numbers.h"
#include "pool/task_options.h"
#include "rank/shell_line.h"
#include "unit/unit.h"

static struct error err;

/* "1:a|3:b|", with a '!' for the text of a bad line. */
static void cut(struct span text, size_t step, struct buf *out)
{
    struct task_file file = {0};
    struct task_line line;

    buf_clear(out);
    while (!file.ended) {
        file.ended = text.len == 0;
        buf_add(&file.bytes, span_take(&text, MIN(step, text.len)));
        for (enum task_result got; (got = task_file_next(&file, &line, &err));)
            buf_printf(out, "%u:%.*s%s|", line.number, SPAN_ARG(line.text),
                       got == TASK_BAD ? "!" : "");
        assert_true(file.bytes.len <= TASK_LINE_MAX);
    }
    buf_fini(&file.bytes);
}

static void lines_are_cut_as_people_save_them(void **state)
{
    struct buf out = {0}, text = {0};

    cut(SPAN("\xef\xbb\xbf a \r\n\r\n # no\nb # yes\rc\0\n\n\td"), 1, &out);
    assert_string_equal(buf_string(&out), "1:a|4:b # yes|5:!|7:d|");
    buf_printf(&text, "a\n%*s\r\nb\n%*s\n%*s", 3 * TASK_LINE_MAX, "x", TASK_LINE_MAX, "c",
               TASK_LINE_MAX + 1, "x");
    cut(buf_span(&text), 65536, &out);
    assert_string_equal(buf_string(&out), "1:a|2:!|3:b|4:c|5:!|");
    buf_fini(&out);
    buf_fini(&text);
}

static void how_bytes_arrive_changes_nothing(void **state)
{
    struct buf text = {0}, whole = {0}, parts = {0};
    uint64_t seed = 1;

    for (int round = 0; round < 2000; round++) {
        buf_clear(&text);
        for (uint64_t left = next_random(&seed) % 30; left; left--)
            buf_u8(&text, (uint8_t) "\r\n\n #ab\0"[next_random(&seed) % 8]);
        cut(buf_span(&text), SIZE_MAX, &whole);
        cut(buf_span(&text), 1 + next_random(&seed) % 3, &parts);
        assert_string_equal(buf_string(&whole), buf_string(&parts));
    }
    buf_fini(&text);
    buf_fini(&whole);
    buf_fini(&parts);
}

static void the_command_starts_after_the_options(void **state)
{
    static const struct {
        const char *line, *command;
        uint32_t ranks;
    } cases[] = {
        {"a  'b : -n 3", "a  'b : -n 3", 2},
        {"-n 4  a -n 5", "a -n 5", 4},
        {"-n 4 -x 'A=b c' : > d", ": > d", 4},
        {"-n=3 -genv A b c", "c", 3},
        {"-n 5 -- -a", "-a", 5},
        {"-H a:3,b c", "c", 2},
    };
    struct task_options_cache cache = {(char *[]){"muster", "-H", "z", "-n", "2", NULL},
                                       &(struct strv){0}};
    struct span command;

    for (size_t i = 0; i < 2 * LENGTH(cases); i++) { /* the second time, from the cache */
        size_t at = i % LENGTH(cases);
        struct task_options *t = task_options_get(&cache, span_of(cases[at].line), &command, &err);

        assert_non_null(t);
        assert_true(span_is(command, cases[at].command));
        assert_int_equal(t->demand.ranks, cases[at].ranks);
        task_options_put_back(&cache, t);
    }
    assert_null(task_options_get(&cache, SPAN("-n 4"), &command, &err));
    for (unsigned i = 0; i < 1000; i++) {
        char *line = xformat("-x A=%u a", i);

        task_options_put_back(&cache, task_options_get(&cache, span_of(line), &command, &err));
        free(line);
    }
    assert_true(cache.all.count < 300);
    task_options_cache_fini(&cache);
}

static void format(uint32_t line, const char *command, uint8_t status, struct buf *out)
{
    buf_clear(out);
    task_record_format(&(struct task_record){line, task_id(span_of(command)), "", command,
                                             &(struct hosts){0}, &(struct error){status},
                                             .number = line},
                       out);
}

static void only_a_whole_line_of_success_counts(void **state)
{
    const char *command = "echo \\\", \"status\": 0} {[\xff";
    struct successes s = {0};
    struct buf line = {0};

    format(7, command, 1, &line);
    assert_true(successes_add(&s, buf_span(&line), &err));
    format(7, command, 0, &line);
    for (size_t torn = 0; torn < line.len - 1; torn++)
        assert_true(successes_add(&s, (struct span){line.ptr, torn}, &err));
    assert_int_equal(s.count, 1);
    assert_false(successes_match(&s, task_id(span_of(command)), 7));
    assert_true(successes_add(&s, buf_span(&line), &err));
    successes_sort(&s);
    assert_true(successes_match(&s, task_id(span_of(command)), 7));

    assert_false(successes_add(&s, SPAN("{\"version\":2}"), &err));
    assert_holds(err.cause, "version 2");
    assert_false(successes_add(&s, SPAN("{\"version\": 1, \"status\": 0}"), &err));
    buf_fini(&line);
    successes_fini(&s);
}

/* Logs outlive the muster that wrote them. This is SipHash-2-4 under a key of zeros. */
static void an_id_never_changes(void **state)
{
    assert_true(task_id(SPAN("exit 3")) == 0xfec637aebe4145d0);
}

static void each_success_excuses_one_line(void **state)
{
    uint64_t twin = task_id(SPAN("twin"));
    struct successes s = {0};
    struct buf line = {0};

    for (const uint32_t *at = (const uint32_t[]){9, 2, 4, 2, 0}; *at; at++) {
        format(*at, "twin", 0, &line);
        assert_true(successes_add(&s, buf_span(&line), &err));
    }
    successes_sort(&s);
    assert_true(successes_match(&s, twin, 4));
    assert_false(successes_match(&s, twin, 5));
    assert_false(successes_match_moved(&s, twin + 1, UINT32_MAX));
    assert_true(successes_match_moved(&s, twin, 5));
    assert_false(successes_match_moved(&s, twin, 5));
    assert_true(successes_match_moved(&s, twin, UINT32_MAX));
    assert_false(successes_match_moved(&s, twin, UINT32_MAX));
    buf_fini(&line);
    successes_fini(&s);
}

static void a_success_that_moved_keeps_its_number(void **state)
{
    struct task_numbers file, stream;
    struct successes s = {0};
    struct buf line = {0};

    format(1, "moved", 0, &line);
    assert_true(successes_add(&s, buf_span(&line), &err));
    format(2, "gone", 0, &line);
    assert_true(successes_add(&s, buf_span(&line), &err));
    successes_sort(&s);
    successes_note_line(&s, task_id(SPAN("moved")), 4);
    task_numbers_init(&file, &s, true);
    task_numbers_init(&stream, &s, false);
    for (uint32_t at = 1; at <= 3; at++) {
        assert_int_equal(task_numbers_give(&file, at), at == 1 ? 1000001 : at);
        assert_int_equal(task_numbers_give(&stream, at), at == 3 ? 3 : 1000000 + at);
    }
    assert_int_equal(task_numbers_give(&file, 1000001), 2000001);
    task_numbers_fini(&file);
    task_numbers_fini(&stream);
    buf_fini(&line);
    successes_fini(&s);
}

static void only_an_operator_starts_a_background_job(void **state)
{
    static const struct {
        const char *line;
        size_t jobs; /* that are noted; 0 if it does not end in one */
    } cases[] = {
        {"a&", 1},
        {"a & b & # c & d", 2},
        {"if a; then { b & } fi", 1},
        {"a && b &> c 2>&1 <&0 |& d &", 1},
        {"a '&' \"&\" \\& `b & c` $'\\'&' $((1&2)) ${d/&/} e[1&2] &", 1},
        {"a \"$(b \"&\" ')')\" \"it's\" (c &) &", 1},
        {"case a in b) c ;& d) e & ;;& esac", 1},
        {"a & b"},
        {"a & wait"},
        {"a # &"},
        {"a \\&"},
        {"a '&"},
        {"a &&"},
    };
    struct buf noting = {0};

    for (size_t i = 0; i < LENGTH(cases); i++) {
        size_t jobs = 0;

        buf_clear(&noting);
        if (shell_line_ends_in_background(span_of(cases[i].line), &noting))
            for (const char *at = buf_string(&noting); (at = strstr(at, "$!")); at++)
                jobs++;
        assert_int_equal(jobs, cases[i].jobs);
    }
    buf_fini(&noting);
}

SUITE(pool_tasks)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_are_cut_as_people_save_them),
        cmocka_unit_test(how_bytes_arrive_changes_nothing),
        cmocka_unit_test(the_command_starts_after_the_options),
        cmocka_unit_test(only_a_whole_line_of_success_counts),
        cmocka_unit_test(an_id_never_changes),
        cmocka_unit_test(each_success_excuses_one_line),
        cmocka_unit_test(a_success_that_moved_keeps_its_number),
        cmocka_unit_test(only_an_operator_starts_a_background_job),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
