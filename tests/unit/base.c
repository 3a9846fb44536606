#include "unit/unit.h"

#include "base/address.h"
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

SUITE(base)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reader_failure_sticks),
        cmocka_unit_test(numbers_stop_at_their_limit),
        cmocka_unit_test(buffer_is_a_queue_that_stays_small),
        cmocka_unit_test(text_stays_text),
        cmocka_unit_test(addresses_know_their_networks),
        cmocka_unit_test(shipped_paths_cannot_escape),
    };

    return cmocka_run_group_tests_name("base", tests, NULL, NULL);
}
