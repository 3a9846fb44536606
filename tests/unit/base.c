#include "unit/unit.h"

#include <fnmatch.h>

#include "base/address.h"
#include "base/env.h"
#include "base/table.h"
#include "base/text.h"
#include "ship/protocol.h"

static void reader_failure_sticks(void **state)
{
    struct reader r = reader_of(SPAN("\0\0\0\5abc"));

    assert_int_equal(reader_bytes(&r).len, 0);
    assert_int_equal(reader_u8(&r), 0);
    assert_false(reader_done(&r));
}

static void numbers_stop_at_their_limit(void **state)
{
    uint64_t value;

    assert_true(span_number(SPAN("18446744073709551615"), UINT64_MAX, &value));
    assert_false(span_number(SPAN("18446744073709551616"), UINT64_MAX, &value));
    assert_false(span_number(SPAN("7"), 6, &value));
    assert_false(span_number(SPAN("-1"), 6, &value));
    assert_false(span_number(NO_BYTES, 6, &value));
}

static void buffer_is_a_queue_that_stays_small(void **state)
{
    uint32_t written = 0, consumed = 0;
    uint64_t seed = 1;
    struct buf b = {0};

    for (int i = 0; i < 100000; i++) {
        if (b.len < 400 && next_random(&seed) % 2) {
            buf_u32(&b, written++);
        } else if (b.len) {
            assert_int_equal(reader_u32(&(struct reader){.rest = buf_span(&b)}), consumed++);
            buf_consume(&b, 4);
        }
    }
    assert_in_range(b.capacity, 1, 1000);
    buf_fini(&b);
}

static void text_stays_text(void **state)
{
    struct buf b = {0};

    text_printable(&b, SPAN("é\033\xc2\x9b\xff"));
    text_json(&b, SPAN("\"\\\n\xff"));
    text_shell(&b, "it's");
    assert_string_equal(buf_string(&b),
                        "é\\x1b\\xc2\\x9b\\xff\"\\\"\\\\\\u000a\\ufffd\"'it'\\''s'");
    buf_fini(&b);
}

static void addresses_know_their_networks(void **state)
{
    struct address network, inside, outside;

    assert_true(address_parse(SPAN("10.1.130.9/17"), &network));
    assert_true(address_parse(SPAN("10.1.255.1"), &inside));
    assert_true(address_parse(SPAN("10.1.127.1"), &outside));
    assert_string_equal(address_format_network(&network).text, "10.1.128.0/17");
    assert_true(address_within(&inside, &network));
    assert_false(address_within(&outside, &network));
    assert_false(address_parse(SPAN("10.0.0.1/33"), &network));
}

static bool may_be_shipped(struct span path)
{
    struct buf bytes = {0};

    ship_step_encode(&(struct ship_step){SHIP_FILE, .bytes = path}, &bytes);

    struct reader r = reader_of(buf_span(&bytes));
    ship_step_decode(&r);
    buf_fini(&bytes);
    return reader_done(&r);
}

static void shipped_paths_cannot_escape(void **state)
{
    assert_true(may_be_shipped(SPAN("a/..b/c")));
    assert_false(may_be_shipped(SPAN("/etc")));
    assert_false(may_be_shipped(SPAN("a/../../b")));
    assert_false(may_be_shipped(SPAN("..\0x")));
}

static void add_letters(struct buf *out, uint64_t least, uint64_t *seed)
{
    for (uint64_t left = least + next_random(seed) % 3; left; left--)
        buf_u8(out, (uint8_t) "ab"[next_random(seed) % 2]);
}

static void a_list_of_names_matches_as_fnmatch_does(void **state)
{
    uint64_t seed = 1;

    for (int round = 0; round < 5000; round++) {
        struct buf word = {0}, list = {0};
        bool matches = false;

        add_letters(&word, 0, &seed);
        for (uint64_t left = next_random(&seed) % 4; left; left--) {
            buf_puts(&list, list.len ? " " : "");

            size_t start = list.len;
            add_letters(&list, 1, &seed);
            buf_puts(&list, next_random(&seed) % 4 ? "" : "*");
            matches |= fnmatch(buf_string(&list) + start, buf_string(&word), 0) == 0;
        }
        assert_int_equal(span_among(buf_span(&word), buf_string(&list)), matches);
        buf_fini(&word);
        buf_fini(&list);
    }
    assert_false(span_among(SPAN("a b"), "a b"));
    assert_false(span_among(SPAN("a\0"), "a"));
}

static void unset_removes_every_entry_of_a_name(void **state)
{
    struct strv env = {0};

    strv_add_all(&env, (char *[]){"RANK=1", "RANKS=2", "RANK=3", NULL});
    env_unset(&env, "RANK");
    assert_int_equal(env.count, 1);
    assert_string_equal(env.v[0], "RANKS=2");
    assert_null(env.v[1]);
    strv_fini(&env);
}

static void a_table_holds_what_was_last_put_and_not_removed(void **state)
{
    enum { KEYS = 300 };
    static char values[KEYS][2];
    char *expected[KEYS] = {0};
    struct table t = {0};
    uint64_t random = 1;

    for (int step = 0; step < 100000; step++) {
        size_t k = next_random(&random) % KEYS;
        char *key = xformat("%.*zu", (int)(k % 16), k); /* from empty to longer than a slot holds */
        char *value = next_random(&random) % 3 ? &values[k][step % 2] : NULL;

        assert_ptr_equal(table_get(&t, span_of(key)), expected[k]);
        assert_ptr_equal(value ? table_put(&t, span_of(key), value)
                               : table_remove(&t, span_of(key)),
                         expected[k]);
        expected[k] = value;
        free(key);
    }
    table_fini(&t, NULL);
}

SUITE(base)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reader_failure_sticks),
        cmocka_unit_test(numbers_stop_at_their_limit),
        cmocka_unit_test(buffer_is_a_queue_that_stays_small),
        cmocka_unit_test(a_table_holds_what_was_last_put_and_not_removed),
        cmocka_unit_test(text_stays_text),
        cmocka_unit_test(addresses_know_their_networks),
        cmocka_unit_test(shipped_paths_cannot_escape),
        cmocka_unit_test(a_list_of_names_matches_as_fnmatch_does),
        cmocka_unit_test(unset_removes_every_entry_of_a_name),
    };

    return cmocka_run_group_tests_name("base", tests, NULL, NULL);
}
