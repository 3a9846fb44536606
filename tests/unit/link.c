#include "unit/unit.h"

#include "fuzz/targets.h"
#include "link/noise.h"
#include "link/tls.h"

static enum codec_result carry(struct codec *from, struct codec *to, size_t size, size_t altered)
{
    static char text[FRAME_MAX];
    struct buf wire = {0}, back = {0};
    struct span frame;
    struct error err;

    memset(text, 'x', size);
    from->seal(from, NO_BYTES, (struct span){text, size}, &wire);
    assert_null(memmem(wire.ptr, wire.len, "xxxxxx", 6));
    if (altered < wire.len)
        wire.ptr[altered] ^= 1;

    enum codec_result result = to->open(to, &wire, &back, &frame, &err);
    if (result == CODEC_FRAME)
        assert_true(span_equal(frame, (struct span){text, size}));
    buf_fini(&wire);
    buf_fini(&back);
    return result;
}

static enum codec_result converse(bool tls, size_t first_size, size_t altered)
{
    static const struct key key = {{7}};
    struct codec *caller =
        tls ? tls_call(test_identity(), "n1") : noise_call(&(struct noise_hello){MODE_JOIN}, &key);
    struct codec *answerer =
        tls ? tls_answer(test_identity()) : noise_answer_shared(MODE_JOIN, &key);

    shake_hands(caller, answerer);
    assert_true(caller->ready && answerer->ready);

    enum codec_result result = carry(caller, answerer, first_size, altered);
    if (result == CODEC_FRAME)
        assert_int_equal(carry(caller, answerer, FRAME_MAX, SIZE_MAX), CODEC_FRAME);
    caller->free(caller);
    answerer->free(answerer);
    return result;
}

static void first_frame_is_small_and_later_ones_need_not_be(void **state)
{
    for (int tls = 0; tls < 2; tls++) {
        assert_int_equal(converse(tls, FIRST_FRAME_MAX, SIZE_MAX), CODEC_FRAME);
        assert_int_equal(converse(tls, FIRST_FRAME_MAX + 1, SIZE_MAX), CODEC_BROKEN);
    }
}

static void no_altered_byte_gets_through(void **state)
{
    for (int tls = 0; tls < 2; tls++)
        for (size_t at = 0; at < 28; at++)
            assert_int_not_equal(converse(tls, 10, at), CODEC_FRAME);
}

static void frames_of_both_ciphers_mix_and_are_checked(void **state)
{
    static const struct key key = {{7}};
    struct codec *caller = noise_call(&(struct noise_hello){MODE_JOIN}, &key);
    struct codec *answerer = noise_answer_shared(MODE_JOIN, &key);

    shake_hands(caller, answerer);
    assert_int_equal(carry(caller, answerer, 5, SIZE_MAX), CODEC_FRAME);
    for (size_t step = 0; step < 64; step++) { /* the second starts at 4,096 bytes */
        assert_int_equal(carry(caller, answerer, 4095 - step, SIZE_MAX), CODEC_FRAME);
        assert_int_equal(carry(caller, answerer, 4096 + step, SIZE_MAX), CODEC_FRAME);
    }
    assert_int_equal(carry(caller, answerer, 5000, 2500), CODEC_BROKEN);
    caller->free(caller);
    answerer->free(answerer);
}

static void random_keys_are_never_taken_for_weak(void **state)
{
    for (uint64_t seed = 0, i = 0; i < 20000; i++) {
        uint64_t words[] = {next_random(&seed), next_random(&seed), next_random(&seed),
                            next_random(&seed)};
        struct buf hex = {0};
        struct error err;
        struct key key;

        buf_hex(&hex, BYTES_OF(words));
        assert_true(key_parse(buf_span(&hex), "key", &key, &err));
        buf_fini(&hex);
    }
}

int test_link(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(first_frame_is_small_and_later_ones_need_not_be),
        cmocka_unit_test(no_altered_byte_gets_through),
        cmocka_unit_test(frames_of_both_ciphers_mix_and_are_checked),
        cmocka_unit_test(random_keys_are_never_taken_for_weak),
    };

    return cmocka_run_group_tests_name("link", tests, NULL, NULL);
}
