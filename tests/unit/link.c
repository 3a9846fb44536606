#include "unit/unit.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fuzz/targets.h"
#include "link/listener.h"
#include "link/net.h"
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

struct accept_counts {
    struct listener *listener;
    unsigned accepted, starved;
};

static void stop_at_second_call(void *ctx, int fd)
{
    struct accept_counts *counts = ctx;

    close(fd);
    if (++counts->accepted == 2) {
        listener_stop(counts->listener);
        free(counts->listener);
    }
}

static void count_shortage(void *ctx, int errnum)
{
    ((struct accept_counts *)ctx)->starved += errnum == EMFILE;
}

static bool listener_recovers(void)
{
    static const struct listener_ops ops = {stop_at_second_call, count_shortage};
    struct accept_counts counts = {NEW(struct listener)};
    struct loop *loop = loop_new(&(struct error){0});
    struct rlimit limit;
    uint16_t port;
    int last = -1;

    listener_start_take(counts.listener, loop, net_listen(&address_loopback, 0, 0, &port), &ops,
                        &counts);
    for (int i = 0; i < 3; i++) {
        last = net_connect(&address_loopback, port, false);
        poll(&(struct pollfd){last, POLLOUT, 0}, 1, -1);
    }
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)last + 1, limit.rlim_max});
    loop_turn(loop);

    bool paused = counts.starved == 1 && counts.accepted == 0 && !counts.listener->watch.events;
    setrlimit(RLIMIT_NOFILE, &limit);
    while (counts.accepted < 2)
        loop_turn(loop);
    return paused && counts.starved == 1 && counts.accepted == 2;
}

static void listener_waits_out_a_shortage_and_can_be_freed_in_a_callback(void **state)
{
    assert_in_child(listener_recovers);
}

static enum noise_lookup find_by_claim(void *ctx, const struct noise_hello *hello, struct key *key)
{
    *key = hello->claimed;
    return LOOKUP_FOUND;
}

static void a_claimed_key_travels_in_the_hello(void **state)
{
    struct noise_hello hello = {MODE_AGENT_CLAIMED, .claimed = {{1, [KEY_SIZE - 1] = 9}}};
    struct codec *caller = noise_call(&hello, &hello.claimed);
    struct codec *answerer = noise_answer(find_by_claim, NULL);

    shake_hands(caller, answerer);
    assert_int_equal(carry(caller, answerer, 5, SIZE_MAX), CODEC_FRAME);
    caller->free(caller);
    answerer->free(answerer);
}

SUITE(link)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(first_frame_is_small_and_later_ones_need_not_be),
        cmocka_unit_test(no_altered_byte_gets_through),
        cmocka_unit_test(frames_of_both_ciphers_mix_and_are_checked),
        cmocka_unit_test(random_keys_are_never_taken_for_weak),
        cmocka_unit_test(a_claimed_key_travels_in_the_hello),
        cmocka_unit_test(listener_waits_out_a_shortage_and_can_be_freed_in_a_callback),
    };

    return cmocka_run_group_tests_name("link", tests, NULL, NULL);
}
