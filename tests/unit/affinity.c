/* A saved host: two sockets of two NUMA nodes of two cores of two threads. A socket has one L3
 * cache, so the nodes lie inside it. CPU numbers are sparse: core C has the threads 2C and
 * 2C + 100. NVIDIA GPUs sit on nodes 3, 3 and 0. */
#include "unit/unit.h"

#include <stdio.h>

#include "base/env.h"
#include "rank/affinity.h"
#include "rank/threads.h"
#include "unit/saved_host.h"

#define ALL_CPUS "0,2,4,6,8,10,12,14,100,102,104,106,108,110,112,114"

static void put_cores(unsigned core, unsigned size, unsigned id, const char *file)
{
    unsigned first = core / size * size * 2, last = first + 2 * size - 1;
    char list[40];

    snprintf(list, sizeof list, "%u-%u,%u-%u", first, last, first + 100, last + 100);
    saved_put(list, "sys/devices/system/cpu/cpu%u/%s", id, file);
    if (size == 2)
        saved_put(list, "sys/devices/system/node/node%u/cpulist", core / 2);
}

static int set_up(void **state)
{
    static const char *const caches[][2] = {
        {"1", "Instruction"}, {"1", "Data"}, {"2", "Unified"}, {"3", "Unified"}};

    assert_int_equal(saved_host_set_up(state), 0);
    for (unsigned i = 0; i < 16; i++) {
        unsigned core = i / 2, id = 2 * core + 100 * (i % 2);

        put_cores(core, 1, id, "topology/thread_siblings_list");
        put_cores(core, 4, id, "topology/core_siblings_list");
        put_cores(core, 1, id, "cache/index1/shared_cpu_list");
        put_cores(core, 2, id, "cache/index2/shared_cpu_list");
        put_cores(core, 4, id, "cache/index3/shared_cpu_list");
        for (unsigned j = 0; j < LENGTH(caches); j++) {
            saved_put(caches[j][0], "sys/devices/system/cpu/cpu%u/cache/index%u/level", id, j);
            saved_put(caches[j][1], "sys/devices/system/cpu/cpu%u/cache/index%u/type", id, j);
        }
    }
    for (unsigned i = 0; i < 3; i++) {
        saved_put(i < 2 ? "3" : "0", "sys/bus/pci/devices/0%u:00.0/numa_node", i);
        saved_put("Device Minor: 0", "proc/driver/nvidia/gpus/0%u:00.0/information", i);
    }
    saved_put("", "dev/nvidia0");
    saved_put("0::/a/b", "proc/self/cgroup");
    saved_put("max 100000", "sys/fs/cgroup/a/b/cpu.max");
    saved_put("250000 100000", "sys/fs/cgroup/a/cpu.max");
    return 0;
}

struct example {
    const char *map_by, *bind_to;
    uint32_t ranks;
    const char *expected, *rank_by, *allowed, *pin, *memory;
    uint32_t gpus;
    uint32_t earlier;    /* the ranks of a world that is there already */
    bool shares;         /* with that world */
    const char *warning; /* a part of it */
};

static void describe(const struct example *e, const struct host_affinity *host, struct buf *text)
{
    struct strv env = {0};

    for (uint32_t rank = 0; rank < e->ranks; rank++) {
        struct affinity own;

        assert_true(affinity_assign(host, rank, e->pin, &own, &env, &(struct error){0}));
        buf_puts(text, rank ? " " : "");
        if (own.bound)
            cpus_format(&own.cpus, text);
        if (e->gpus)
            buf_printf(text, "/%s", env_get(&env, "CUDA_VISIBLE_DEVICES"));
        if (e->memory) {
            buf_u8(text, '/');
            memory_describe(&own.memory, text);
        }
    }
    strv_fini(&env);
}

static void check(const struct example *e)
{
    struct mapping m = {.bind_given = e->bind_to};
    struct binding b = {.gpus = e->gpus};
    struct host_affinity host, earlier;
    struct taken taken = {0};
    struct buf text = {0};
    struct strv env = {0};
    struct cpus allowed;
    struct error err;

    cpus_parse(span_of(e->allowed ? e->allowed : ALL_CPUS), &allowed);
    assert_true(binding_parse_map_by(&b, &m, span_of(e->map_by), &err));
    assert_true(!e->rank_by || binding_parse_rank_by(&b, &m, span_of(e->rank_by), &err));
    assert_true(!e->bind_to || binding_parse_bind_to(&b, span_of(e->bind_to), &err));
    assert_true(!e->memory || binding_parse_memory(&b, span_of(e->memory), &err));
    assert_true(binding_settle(&b, &m, &err));
    assert_true(host_affinity_init(&host, saved_root, &allowed, &b, e->pin, e->ranks, &env, &err));
    assert_true(
        host_affinity_init(&earlier, saved_root, &allowed, &b, false, e->earlier, &env, &err));
    for (uint32_t rank = 0; rank < e->earlier; rank++)
        taken_add(&taken, &earlier, rank, NULL);
    assert_true(!e->earlier || host_affinity_avoid(&host, &taken) == !e->shares);
    describe(e, &host, &text);
    assert_string_equal(buf_string(&text), e->expected);
    assert_int_equal(host_affinity_check(&host, NULL, &err), !e->warning);
    if (e->warning)
        assert_holds(err.cause, e->warning);
    taken_fini(&taken);
    host_affinity_fini(&earlier);
    host_affinity_fini(&host);
    binding_fini(&b);
    buf_fini(&text);
}

static void ranks_get_the_cpus_that_they_ask_for(void **state)
{
    static const struct example examples[] = {
        {"slot", "core", 3, "0,100 2,102 4,104"},
        {"slot", "hwthread", 3, "0 100 2"},
        {"socket", "core", 3, "0,100 8,108 2,102"},
        {"socket", "core", 4, "0,100 2,102 8,108 10,110", .rank_by = "core"},
        {"ppr:2:socket", "core", 4, "0,100 2,102 8,108 10,110"},
        {"numa", NULL, 2, "0,2,100,102 4,6,104,106"},
        {"core", "numa", 3, "0,2,100,102 0,2,100,102 4,6,104,106"},
        {"slot:PE=2", NULL, 2, "0,2,100,102 4,6,104,106"},
        {"ppr:1:package:pe=2", NULL, 2, "0,2,100,102 8,10,108,110"},
        {"slot", "core", 3, "6 8,108 6", .allowed = "6,8,108", .warning = "onto CPU 6,"},
        {"slot", NULL, 1, "10,12,110,112", .pin = "1:1-2"},
        {"slot", "core", 3, "12,112/0 14,114/1 0,100/2", .gpus = 1},
        {"slot", NULL, 1, "2,8,12,102,108,112", .pin = "0:1;1:0,2"},
        {"slot", "auto", 3, "12,112/0 14,114/1 0,2,100,102/2", .gpus = 1},
        {"l3cache", "l1cache", 3, "0,100 8,108 2,102"},
        {"l2cache", NULL, 2, "0,2,100,102 4,6,104,106"},
        {"numa", "core", 5, "0,100 2,102 4,104 8,108 12,112", .rank_by = "fill"},
        {"socket", "core", 4, "0 8 10 12", .allowed = "0,8,10,12"},
        {"numa:PE=3", NULL, 2, "0,2,4,100,102,104 6,8,10,106,108,110"},
        {"slot", "auto", 3, "0,2,100,102 4,6,104,106 8,10,108,110"},
        {"slot", "depth:3", 3, "0,2,4 6,8,10 12,14,100"},
        {"slot", "list:0-4:8,110", 2, "0,2,4 8,110"},
        {"slot", "mask:0x5:100", 2, "0,2 8"},
        {"pe-list=1,3", NULL, 1, "2,6,102,106"},
        {"slot:PE=9", NULL, 1, ALL_CPUS, .warning = "asks for 9 cores, and one gets only 8"},
        {"slot", "numa", 3, "0,2 0,2 0,2", .allowed = "0,2", .warning = "onto CPUs 0,2,"},
        {"slot", "core:overload-allowed", 2, "0 0", .allowed = "0"},
        {"socket", "core", 2, "0,100/bind:0 8,108/bind:2", .memory = "local"},
        {"slot", NULL, 2, "/bind:4 /bind:5-6", .memory = "list:4:5,6"},
    };

    for (size_t i = 0; i < LENGTH(examples); i++)
        check(&examples[i]);
}

static void later_worlds_get_what_is_free(void **state)
{
    static const struct example examples[] = {
        {"slot", "core", 2, "6,106 8,108", .earlier = 3},
        {"socket", "core", 2, "2,102 10,110", .earlier = 2},
        {"slot", "core", 2, "14,114 0,100", .earlier = 7, .shares = true},
        {"slot", "socket", 1, "8,10,12,14,108,110,112,114", .earlier = 1},
        {"slot", "list:0:2:4", 2, "2 4", .earlier = 1},
        {"slot", "core", 2, "14,114/1 0,100/2", .gpus = 1, .earlier = 1},
        {"slot", NULL, 2, "/2 /0", .gpus = 1, .earlier = 2, .shares = true},
    };

    for (size_t i = 0; i < LENGTH(examples); i++)
        check(&examples[i]);
}

static const char *pick(const char *const *choices, size_t count, uint64_t *random)
{
    return choices[next_random(random) % count];
}

static void any_binding_stays_within_what_is_granted(void **state)
{
    static const char *const maps[] = {
        "slot",   "core:3", "hwthread",   "l2cache",           "l3cache:PE=3",
        "numa:2", "socket", "ppr:3:numa", "ppr:1:socket:PE=9", "core:HWTCPUS:PE=2"};
    static const char *const binds[] = {"auto",    "depth:5", "hwthread", "core",
                                        "core:20", "l3cache", "numa:2",   "socket"};

    for (uint64_t seed = 0; seed < 400; seed++) {
        uint64_t random = seed;
        struct mapping m = {.bind_given = true, .dialect = next_random(&random) % 4};
        struct binding b = {.rank_by_place = seed % 2};
        uint32_t ranks = 1 + (uint32_t)(next_random(&random) % 20);
        struct cpus allowed = {0};
        struct host_affinity host;
        struct taken taken = {0};
        struct affinity own;
        struct error err;

        for (uint32_t i = 0; i < 16; i++) {
            if (i == seed % 16 || next_random(&random) % 4)
                cpus_add(&allowed, i / 2 * 2 + 100 * (i % 2));
            if (next_random(&random) % 8 == 0)
                cpus_add(&taken.cpus, i / 2 * 2 + 100 * (i % 2));
        }
        assert_true(
            binding_parse_map_by(&b, &m, span_of(pick(maps, LENGTH(maps), &random)), &err) &&
            binding_parse_bind_to(&b, span_of(pick(binds, LENGTH(binds), &random)), &err) &&
            binding_settle(&b, &m, &err) &&
            host_affinity_init(&host, saved_root, &allowed, &b, false, ranks, &(struct strv){0},
                               &err));
        if (host_affinity_avoid(&host, &taken))
            cpus_remove_all(&allowed, &taken.cpus);
        for (uint32_t rank = 0; rank < ranks; rank++) {
            assert_true(affinity_assign(&host, rank, NULL, &own, NULL, &err) &&
                        cpus_count(&own.cpus));
            cpus_remove_all(&own.cpus, &allowed);
            assert_int_equal(cpus_count(&own.cpus), 0);
        }
        host_affinity_fini(&host);
        binding_fini(&b);
    }
}

static void check_locality(const char *root, const char *bound, const char *expected)
{
    struct topology t;
    struct buf text = {0};
    struct cpus cpus;

    cpus_parse(SPAN(ALL_CPUS), &cpus);
    topology_read(&t, root, &cpus);
    cpus_parse(span_of(bound), &cpus);
    topology_locality(&t, &cpus, &text);
    assert_string_equal(buf_string(&text), expected);
    topology_fini(&t);
    buf_fini(&text);
}

static void locality_names_every_place_that_a_rank_touches(void **state)
{
    check_locality(saved_root, "2,102", "SK0:L30:L20:L11:CR1:HT2-3:NM0");
    check_locality(saved_root, "6,108,14", "SK0-1:L30-1:L21-3:L13-4,7:CR3-4,7:HT6,9,14:NM1-3");
    check_locality("/nonexistent", "2", "SK0:CR1:HT1:NM0");
}

/* -1 for ranks that are not bound. */
static int threads_of(const char *map_by, const char *bind_to, uint32_t ranks)
{
    struct mapping m = {.bind_given = true};
    struct binding b = {0};
    struct host_affinity host;
    struct cpus allowed;
    struct error err;
    uint32_t share;

    cpus_parse(SPAN(ALL_CPUS), &allowed);
    assert_true(binding_parse_map_by(&b, &m, span_of(map_by), &err) &&
                binding_parse_bind_to(&b, span_of(bind_to), &err) && binding_settle(&b, &m, &err));
    assert_true(
        host_affinity_init(&host, saved_root, &allowed, &b, false, ranks, &(struct strv){0}, &err));

    bool bound = threads_of_bound_ranks(saved_root, &host, NULL, &share);
    host_affinity_fini(&host);
    binding_fini(&b);
    return bound ? (int)share : -1;
}

static void ranks_that_share_cpus_divide_the_cores_among_their_threads(void **state)
{
    assert_int_equal(threads_of("slot", "none", 4), -1);
    assert_int_equal(threads_of("slot", "core", 4), 0);
    assert_int_equal(threads_of("socket", "socket", 2), 0);
    assert_int_equal(threads_of("socket", "socket", 4), 2);
    assert_int_equal(threads_of("socket:HWTCPUS", "socket", 4), 4);
    assert_int_equal(threads_of("core", "socket", 2), 2);
    assert_int_equal(threads_of("slot", "core", 9), 1);
}

static void quota_of_an_ancestor_counts_rounded_up(void **state)
{
    assert_int_equal(cpu_quota(saved_root), 3);
}

SUITE(affinity)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_get_the_cpus_that_they_ask_for),
        cmocka_unit_test(later_worlds_get_what_is_free),
        cmocka_unit_test(any_binding_stays_within_what_is_granted),
        cmocka_unit_test(locality_names_every_place_that_a_rank_touches),
        cmocka_unit_test(ranks_that_share_cpus_divide_the_cores_among_their_threads),
        cmocka_unit_test(quota_of_an_ancestor_counts_rounded_up),
    };

    return cmocka_run_group_tests_name("affinity", tests, set_up, saved_host_tear_down);
}
