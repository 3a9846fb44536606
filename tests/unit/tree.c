#include "unit/unit.h"

#include "tree/lanes.h"
#include "tree/node.h"

struct pair {
    struct lanes near, far;
    size_t taken[MSG_COUNT];
};

static bool take(void *ctx, const struct message *m)
{
    ((struct pair *)ctx)->taken[m->type] += 1 + (m->type == MSG_STDOUT ? m->output.bytes.len : 0);
    return true;
}

static void cross(struct lanes *to, struct pair *p, struct span head, struct span body)
{
    struct buf frame = {0};

    buf_add(&frame, head);
    buf_add(&frame, body);
    assert_true(lanes_feed(to, buf_span(&frame), take, p));
    buf_fini(&frame);
}

static void forth(void *ctx, struct span head, struct span body)
{
    cross(&((struct pair *)ctx)->far, ctx, head, body);
}

static void back(void *ctx, struct span head, struct span body)
{
    cross(&((struct pair *)ctx)->near, ctx, head, body);
}

static void control_passes_output_that_waits_for_credit(void **state)
{
    static const char bulk[1000000];
    struct pair p = {0};

    lanes_send(&p.near, &(struct message){MSG_STDOUT, .output.bytes = BYTES_OF(bulk)});
    lanes_flush(&p.near, forth, &p);
    lanes_send(&p.near, &(struct message){MSG_EXIT});
    lanes_send(&p.near, &(struct message){MSG_STDERR});
    lanes_flush(&p.near, forth, &p);
    assert_int_equal(p.taken[MSG_EXIT] + p.taken[MSG_STDERR], 2);
    assert_int_equal(p.far.in[LANE_STDOUT].partial.len, LANE_WINDOW);
    while (lanes_owe_credit(&p.far, LANE_STDOUT)) {
        lanes_return_credit(&p.far, LANE_STDOUT, 100000, back, &p);
        lanes_flush(&p.near, forth, &p);
    }
    assert_int_equal(p.taken[MSG_STDOUT], 1 + sizeof bulk);
    lanes_fini(&p.near);
    lanes_fini(&p.far);
}

static void frames_end_with_whole_messages(void **state)
{
    static const char lines[LANE_FRAME_MAX * 2 / 3];
    struct pair p = {0};

    for (int i = 0; i < 3; i++)
        lanes_send(&p.near, &(struct message){MSG_STDOUT, .output.bytes = BYTES_OF(lines)});
    lanes_flush(&p.near, forth, &p);
    assert_int_equal(p.taken[MSG_STDOUT], 2 * (1 + sizeof lines)); /* the third has no credit */
    assert_null(p.far.in[LANE_STDOUT].partial.memory);
    lanes_fini(&p.near);
    lanes_fini(&p.far);
}

static void sender_without_credit_is_refused(void **state)
{
    static const char frame[LANE_WINDOW + 1] = {LANE_STDOUT, 1};
    struct pair p = {0};

    assert_true(lanes_feed(&p.far, BYTES_OF(frame), take, &p));
    assert_false(lanes_feed(&p.far, (struct span){frame, 2}, take, &p));
    lanes_fini(&p.far);
}

static void tree_is_narrow_and_very_large_jobs_have_few_shares(void **state)
{
    assert_int_equal(node_share_size(128, 128), 1);
    assert_int_equal(node_share_size(256, 128), 16);
    assert_int_equal(node_share_size(4096, 128), 64);
    assert_int_equal(node_share_size(8191, 128), 512);
    assert_int_equal(node_share_size(65536, 128), 4096);
    assert_int_equal(node_share_size(9000, 3), 3000);
}

SUITE(tree)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(control_passes_output_that_waits_for_credit),
        cmocka_unit_test(frames_end_with_whole_messages),
        cmocka_unit_test(sender_without_credit_is_refused),
        cmocka_unit_test(tree_is_narrow_and_very_large_jobs_have_few_shares),
    };

    return cmocka_run_group_tests_name("tree", tests, NULL, NULL);
}
