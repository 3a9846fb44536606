/* Fences on a small tree of nodes, with two ranks on each host:
 *
 *     launcher -- 0 -- 1
 *             |    `-- 2
 *             `-- 3                                                                              */
#include "unit/unit.h"

#include "placement/config.h"
#include "placement/host_set.h"
#include "placement/rank_set.h"
#include "tree/node.h"

enum { HOSTS = 4, LAUNCHER = HOSTS, EACH = 2 };

struct end {
    struct place *owner;
    struct neighbour *neighbour;
    struct end *other;
    struct buf frames; /* that wait for the owner */
};

static struct place {
    struct node *node;
    struct end up, down; /* the two ends of the link to its parent */
    unsigned frames;     /* that it has been fed */
    unsigned releases;
    struct buf data;
    uint32_t deserter;
} places[HOSTS + 1];

static void write_frame(void *handle, struct span head, struct span body)
{
    struct buf *frames = &((struct end *)handle)->other->frames;

    buf_u32(frames, (uint32_t)(head.len + body.len));
    buf_add(frames, head);
    buf_add(frames, body);
}

static void written(void *handle)
{
}

static bool deliver(void *ctx, const struct message *m)
{
    struct place *p = ctx;

    if (m->type == MSG_RELEASE) {
        p->releases++;
        buf_clear(&p->data);
        buf_add(&p->data, m->release.data);
    }
    if (m->type == MSG_DESERTED)
        p->deserter = m->rank;
    return true;
}

static size_t backlog(void *ctx, enum lane lane)
{
    return 0;
}

static bool feed(struct end *e)
{
    bool any = e->frames.len;

    for (struct reader r = reader_of(buf_span(&e->frames)); e->neighbour && reader_more(&r);
         e->owner->frames++)
        assert_int_equal(node_feed(e->owner->node, e->neighbour, reader_bytes(&r)), FEED_OK);
    buf_clear(&e->frames);
    return any;
}

static void settle(void)
{
    for (bool busy = true; busy;) {
        busy = false;
        for (size_t i = 0; i < LENGTH(places); i++)
            node_flush(places[i].node);
        for (size_t i = 0; i < HOSTS; i++) {
            busy |= feed(&places[i].up);
            busy |= feed(&places[i].down);
        }
    }
}

static void adopt(uint32_t parent, uint32_t host, uint32_t count)
{
    static char *const names[] = {"a", "b", "c"};
    struct place *p = &places[host];

    p->up = (struct end){p, node_set_parent(p->node, &p->up), &p->down};
    p->down = (struct end){&places[parent],
                           node_adopt(places[parent].node, host, count, names, &p->down), &p->up};
    settle();
}

static void send_to_all(struct message m)
{
    struct buf hosts = {0};

    host_set_add(&hosts, 0, HOSTS);
    m.hosts = buf_span(&hosts);
    node_send(places[LAUNCHER].node, &m);
    buf_fini(&hosts);
    settle();
}

static void announce_world(void)
{
    struct world *world = world_of(HOSTS, EACH);

    send_to_all(message_of_world(world));
    world_free(world);
}

static int set_up(void **state)
{
    static const struct node_ops ops = {write_frame, written, deliver, backlog};
    struct buf config = {0};

    for (size_t i = 0; i < LENGTH(places); i++)
        places[i] = (struct place){node_new(&ops, &places[i]), .deserter = NO_RANK};
    tree_config_encode(&(struct tree_config){.fanout = 2}, &config);
    node_make_root(places[LAUNCHER].node, HOSTS, buf_span(&config));
    buf_fini(&config);
    adopt(LAUNCHER, 0, 3);
    adopt(LAUNCHER, 3, 1);
    adopt(0, 1, 1);
    adopt(0, 2, 1);
    announce_world();
    for (size_t i = 0; i < LENGTH(places); i++)
        places[i].frames = 0;
    return 0;
}

static int tear_down(void **state)
{
    for (struct place *p = places; p < places + LENGTH(places); p++) {
        node_free(p->node);
        buf_fini(&p->up.frames);
        buf_fini(&p->down.frames);
        buf_fini(&p->data);
    }
    return 0;
}

/* Each of RANKS, a digit apiece, enters the fence of MEMBERS, and brings its digit. */
static void enter(const char *members, const char *ranks, bool at_launcher)
{
    struct rank_set set = {0};
    struct buf name = {0};

    for (; *members; members++)
        rank_set_add(&set, FIXTURE_ID, (uint32_t)(*members - '0'), 1);
    rank_set_normalize(&set);
    fence_name_encode(&set, SPAN("tag"), &name);
    for (; *ranks; ranks++) {
        node_send(places[(*ranks - '0') / EACH].node,
                  &(struct message){MSG_FENCE, FIXTURE_ID,
                                    .fence = {buf_span(&name), at_launcher, {ranks, 1}}});
        settle();
    }
    rank_set_fini(&set);
    buf_fini(&name);
}

static void assert_releases(const char *counts)
{
    for (size_t host = 0; host < HOSTS; host++)
        assert_int_equal(places[host].releases, counts[host] - '0');
}

static void lose(uint32_t host)
{
    struct place *p = &places[host];
    struct error why;

    fail(&why, "lost");
    node_lose(p->down.owner->node, p->down.neighbour, LOSS_DEAD, &why);
    p->up.neighbour = p->down.neighbour = NULL;
    settle();
}

static void exit_rank(uint32_t rank)
{
    node_send(places[rank / EACH].node, &(struct message){MSG_EXIT, FIXTURE_ID, .exit = {rank}});
    settle();
}

static void whole_world_waits_for_its_last_rank(void **state)
{
    enter("01234567", "7012356", false);
    assert_releases("0000");
    enter("01234567", "4", false);
    assert_releases("1111");
    for (size_t host = 0; host < HOSTS; host++) {
        assert_int_equal(places[host].data.len, 8);
        assert_int_equal(strspn("01234567", buf_string(&places[host].data)), 8);
    }
}

static void fence_of_one_host_sends_nothing(void **state)
{
    enter("23", "23", false);
    assert_releases("0100");
    assert_int_equal(places[0].frames, 0);
}

static void fence_completes_at_the_lowest_common_parent(void **state)
{
    enter("24", "42", false);
    assert_releases("0110");
    assert_int_equal(places[LAUNCHER].frames + places[3].frames, 0);
    enter("24", "24", true);
    assert_releases("0220");
    assert_true(places[LAUNCHER].frames > 0 && places[3].frames == 0);
}

static void fence_never_completes_short_of_a_lost_host(void **state)
{
    enter("024", "02", false);
    lose(2);
    assert_releases("0000");
    enter("124", "12", false);
    assert_releases("0000");
}

static void fence_goes_on_without_a_lost_host_that_is_no_member(void **state)
{
    enter("026", "02", false);
    lose(2);
    enter("026", "6", false);
    assert_releases("1101");
}

static void member_that_exits_is_a_deserter_in_either_order(void **state)
{
    exit_rank(5);
    enter("24", "2", false);
    assert_int_equal(places[LAUNCHER].deserter, NO_RANK);
    exit_rank(4);
    assert_int_equal(places[LAUNCHER].deserter, 4);
    enter("56", "6", false);
    assert_int_equal(places[LAUNCHER].deserter, 5);
}

static void forgotten_world_leaves_no_arrival_for_the_next(void **state)
{
    enter("26", "2", false);
    send_to_all((struct message){MSG_FORGET, FIXTURE_ID});
    announce_world();
    enter("26", "6", false);
    assert_releases("0000");
    enter("26", "2", false);
    assert_releases("0101");
}

static void forgotten_world_leaves_no_release_for_the_next(void **state)
{
    for (size_t i = 0; i < LENGTH(places); i++)
        node_make_reliable(places[i].node);
    enter("26", "26", false);
    send_to_all((struct message){MSG_FORGET, FIXTURE_ID});
    announce_world();
    enter("26", "6", false);
    assert_releases("0101");
    enter("26", "2", false);
    assert_releases("0202");
}

#define ON_A_TREE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

SUITE(fence)
{
    const struct CMUnitTest tests[] = {
        ON_A_TREE(whole_world_waits_for_its_last_rank),
        ON_A_TREE(fence_of_one_host_sends_nothing),
        ON_A_TREE(fence_completes_at_the_lowest_common_parent),
        ON_A_TREE(fence_never_completes_short_of_a_lost_host),
        ON_A_TREE(fence_goes_on_without_a_lost_host_that_is_no_member),
        ON_A_TREE(member_that_exits_is_a_deserter_in_either_order),
        ON_A_TREE(forgotten_world_leaves_no_arrival_for_the_next),
        ON_A_TREE(forgotten_world_leaves_no_release_for_the_next),
    };

    return cmocka_run_group_tests_name("fence", tests, NULL, NULL);
}
