/* Where jobs fit in a pool, and the order in which they start. */
#include "pool/queue.h"
#include "unit/unit.h"

enum { HOSTS_MAX = 8, JOBS = 2000 };

static struct hosts names;
static struct host_info info[HOSTS_MAX];
static struct slots slots;
static struct error err;

static void make_pool(const char *list, uint32_t cpus, uint32_t gpus)
{
    assert_true(hosts_add_list(&names, span_of(list), &err));
    for (size_t i = 0; i < names.count; i++)
        info[i] = (struct host_info){cpus, {[LEVEL_CORE] = cpus, [LEVEL_SOCKET] = 2}, gpus};
    slots_init(&slots, &names, info);
}

static int free_pool(void **state)
{
    slots_fini(&slots);
    hosts_fini(&names);
    return 0;
}

/* Takes slots for good, and says where: "a:2 b:1 ", "waits", or why it is refused. */
static const char *take(struct demand d)
{
    static char text[sizeof err.cause];
    struct claim claim = {0};
    struct portions got = {0};
    struct buf out = {0};

    if (!slots_admit(&slots, &d, &claim, &err))
        buf_puts(&out, err.cause);
    else if (!slots_take(&slots, &claim, &got))
        buf_puts(&out, "waits");
    for (size_t i = 0; i < got.count; i++)
        buf_printf(&out, "%s:%u ", names.v[got.v[i].host].name, got.v[i].ranks);
    memcpy(text, buf_string(&out), out.len + 1);
    buf_fini(&out);
    free(got.v);
    claim_fini(&claim);
    return text;
}

static void jobs_go_to_as_few_hosts_as_can_be(void **state)
{
    make_pool("a:8,b:4,c:2,d:8", 8, 0);
    assert_string_equal(take((struct demand){3}), "b:3 ");
    assert_string_equal(take((struct demand){1}), "b:1 ");
    assert_string_equal(take((struct demand){11}), "a:8 d:3 ");
    assert_string_equal(take((struct demand){8}), "waits");
    assert_string_equal(take((struct demand){6, .spread = true}), "c:2 d:4 ");
    assert_holds(take((struct demand){23}), "needs 23 ranks, and the pool has room for 22");
}

static void wide_ranks_take_their_cpus_slots(void **state)
{
    make_pool("a:8,b:2", 8, 0);
    assert_string_equal(take((struct demand){3, .unit = LEVEL_CORE, .width = 4}), "a:2 b:1 ");
    assert_int_equal(slots.free, 1);
    assert_string_equal(take((struct demand){1, .unit = LEVEL_CORE, .width = 5}), "waits");
    assert_string_equal(take((struct demand){1, .unit = LEVEL_SOCKET, .width = 1}), "b:1 ");
}

static void bound_jobs_wait_for_cpus_where_slots_outnumber_them(void **state)
{
    make_pool("a:8", 2, 0);
    assert_string_equal(take((struct demand){4, .unit = LEVEL_CORE, .width = 1}), "a:4 ");
    assert_string_equal(take((struct demand){1, .unit = LEVEL_CORE, .width = 1}), "waits");
    assert_string_equal(take((struct demand){4}), "a:4 ");
}

static void gpus_and_ranks_for_each_host_are_counted(void **state)
{
    make_pool("a:8,b:8,c:8", 8, 2);
    assert_string_equal(take((struct demand){3, .gpus = 1}), "a:2 b:1 ");
    assert_string_equal(take((struct demand){2, .gpus = 2}), "waits");
    assert_holds(take((struct demand){1, .gpus = 3}), "room for 0: it has 24 slots and 6 GPUs");
    assert_string_equal(take((struct demand){9, .per_place = 7}), "b:7 c:2 ");
    assert_string_equal(take((struct demand){4, .per_place = 1, LEVEL_SOCKET}), "a:2 c:2 ");
    slots_lose(&slots, 0);
    assert_holds(take((struct demand){17}), "it has 16 slots on 2 hosts");
}

struct entry {
    struct waiter waiter;
    struct demand demand;
    struct portions portions;
    uint64_t ends_at; /* 0 unless it runs */
};

struct tally {
    uint64_t idle, all; /* slot-ticks, while jobs were waiting */
    uint64_t most_passed;
};

static void check_nothing_is_shared(const struct entry *jobs)
{
    uint32_t ranks[HOSTS_MAX] = {0}, gpus[HOSTS_MAX] = {0};

    for (const struct entry *e = jobs; e < jobs + JOBS; e++) {
        for (size_t i = 0; i < e->portions.count; i++) {
            const struct portion *p = &e->portions.v[i];

            assert_true((ranks[p->host] += p->ranks) <= names.v[p->host].slots);
            assert_true((gpus[p->host] += p->ranks * e->demand.gpus) <= info[p->host].gpus);
        }
    }
}

/* Every job is queued at the start, and runs for about 10 ticks. */
static struct tally run_jobs(struct demand (*draw)(uint64_t *seed, size_t i))
{
    struct entry *jobs = xcalloc(JOBS, sizeof *jobs);
    struct list queue = {0};
    struct tally tally = {0};
    uint64_t seed = 1;

    for (size_t i = 0; i < JOBS; i++) {
        jobs[i].demand = draw(&seed, i);
        assert_true(slots_admit(&slots, &jobs[i].demand, &jobs[i].waiter.claim, &err));
        list_append(&queue, &jobs[i].waiter.link);
    }
    for (uint64_t now = 1; queue.count || slots.free < slots.all; now++) {
        struct portions got = {0};

        for (struct entry *e = jobs; e < jobs + JOBS; e++)
            if (e->ends_at == now)
                slots_give_back(&slots, &e->portions);
        for (struct waiter *w; (w = queue_next(&queue, &slots, &got));) {
            struct entry *e = LIST_ITEM(w, struct entry, waiter);

            e->portions = got;
            e->ends_at = now + 8 + next_random(&seed) % 5;
            got = (struct portions){0};
            if (w->claim.ranks == slots.all)
                tally.most_passed = MAX(tally.most_passed, w->passed_by);
        }
        check_nothing_is_shared(jobs);
        assert_true(slots.free < slots.all || queue.count == 0);
        tally.idle += queue.count ? slots.free : 0;
        tally.all += queue.count ? slots.all : 0;
    }
    free(jobs);
    return tally;
}

static struct demand of_one_to_eight(uint64_t *seed, size_t i)
{
    return (struct demand){1 + (uint32_t)(next_random(seed) % 8)};
}

static void mixed_sizes_leave_few_slots_idle(void **state)
{
    make_pool("n[1-8]:8", 8, 0);

    struct tally tally = run_jobs(of_one_to_eight);
    assert_true(tally.idle * 100 < tally.all * 2);
}

static struct demand small_but_for_one(uint64_t *seed, size_t i)
{
    return (struct demand){i == 100 ? 64 : 1};
}

static void small_jobs_cannot_starve_a_large_one(void **state)
{
    make_pool("n[1-8]:8", 8, 0);
    assert_int_equal(run_jobs(small_but_for_one).most_passed, 64);
}

static struct demand of_any_kind(uint64_t *seed, size_t i)
{
    uint64_t bits = next_random(seed);

    return (struct demand){1 + (uint32_t)(bits % 4),
                           .per_place = bits >> 8 & 3 ? 0 : 2,
                           .unit = bits >> 12 & 1 ? LEVEL_CORE : LEVEL_NONE,
                           .width = bits >> 16 & 3,
                           .gpus = bits >> 20 & 1,
                           .spread = bits >> 24 & 1};
}

static void every_job_runs_and_none_shares(void **state)
{
    make_pool("a:8,b:3,c:16,d,e:8", 8, 2);
    run_jobs(of_any_kind);
    for (size_t i = 0; i < slots.count; i++)
        assert_memory_equal(&slots.v[i].free, &slots.v[i].all, sizeof slots.v[i].all);
}

static void a_job_that_waits_for_a_gpu_holds_up_no_other(void **state)
{
    struct demand gpu = {1, .gpus = 1}, plain = {6};
    struct waiter first = {.passed_by = 1000}, second = {0};
    struct list queue = {0};
    struct portions got = {0};

    make_pool("a:8", 8, 1);
    assert_string_equal(take(gpu), "a:1 ");
    assert_true(slots_admit(&slots, &gpu, &first.claim, &err));
    assert_true(slots_admit(&slots, &plain, &second.claim, &err));
    list_append(&queue, &first.link);
    list_append(&queue, &second.link);
    assert_ptr_equal(queue_next(&queue, &slots, &got), &second);
    free(got.v);
}

#define TEST(name) cmocka_unit_test_teardown(name, free_pool)

SUITE(pool_queue)
{
    const struct CMUnitTest tests[] = {
        TEST(jobs_go_to_as_few_hosts_as_can_be),
        TEST(wide_ranks_take_their_cpus_slots),
        TEST(bound_jobs_wait_for_cpus_where_slots_outnumber_them),
        TEST(gpus_and_ranks_for_each_host_are_counted),
        TEST(mixed_sizes_leave_few_slots_idle),
        TEST(small_jobs_cannot_starve_a_large_one),
        TEST(every_job_runs_and_none_shares),
        TEST(a_job_that_waits_for_a_gpu_holds_up_no_other),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
