/* A saved host: two sockets of two NUMA nodes of two cores of two threads. CPU numbers are sparse:
 * core C has the threads 2C and 2C + 100. NVIDIA GPUs sit on nodes 3, 3 and 0. */
#include "unit/unit.h"

#include "base/env.h"
#include "base/file.h"
#include "base/remove.h"
#include "rank/affinity.h"

static char root[] = "/tmp/muster-unit-XXXXXX";

static void put_take(char *name, char *text)
{
    char *path = xformat("%s/%s", root, name), *slash = strrchr(path, '/');

    *slash = '\0';
    file_make_directories(path);
    *slash = '/';
    assert_true(file_replace(path, span_of(text)));
    free(path);
    free(name);
    free(text);
}

static int set_up(void **state)
{
    static const char cpu[] = "sys/devices/system/cpu/cpu%u/topology/%s",
                      pci[] = "sys/bus/pci/devices/0%u:00.0/%s";

    assert_non_null(mkdtemp(root));
    for (unsigned i = 0; i < 16; i++) {
        unsigned core = i / 2, id = 2 * core + 100 * (i % 2), node = core / 2;

        put_take(xformat(cpu, id, "physical_package_id"), xformat("%u\n", core / 4 * 3));
        put_take(xformat(cpu, id, "thread_siblings_list"),
                 xformat("%u,%u\n", 2 * core, 2 * core + 100));
        put_take(xformat("sys/devices/system/node/node%u/cpulist", node),
                 xformat("%u-%u,%u-%u\n", 4 * node, 4 * node + 3, 4 * node + 100, 4 * node + 103));
    }
    for (unsigned i = 0; i < 5;
         i++) { /* after an Intel display, and before one of NVIDIA's bridges */
        put_take(xformat(pci, i, "vendor"), xstrdup(i ? "0x10de\n" : "0x8086\n"));
        put_take(xformat(pci, i, "class"), xstrdup(i < 4 ? "0x030200\n" : "0x068000\n"));
        put_take(xformat(pci, i, "numa_node"), xformat("%u\n", i < 3 ? 3 : 0));
    }
    put_take(xstrdup("proc/self/cgroup"), xstrdup("0::/a/b\n"));
    put_take(xstrdup("sys/fs/cgroup/a/b/cpu.max"), xstrdup("max 100000\n"));
    put_take(xstrdup("sys/fs/cgroup/a/cpu.max"), xstrdup("250000 100000\n"));
    return 0;
}

static int tear_down(void **state)
{
    assert_true(remove_tree(root, NULL, &(struct error){0}));
    return 0;
}

struct example {
    const char *map_by, *bind_to;
    uint32_t ranks;
    const char *expected, *rank_by, *allowed, *pin;
    uint32_t gpus;
};

static void check(const struct example *e)
{
    struct mapping m = {.bind_given = e->bind_to};
    struct binding b = {.gpus = e->gpus};
    struct buf text = {0};
    struct strv env = {0};
    struct host_affinity host;
    struct cpus allowed;
    struct error err;

    cpus_parse(
        span_of(e->allowed ? e->allowed : "0,2,4,6,8,10,12,14,100,102,104,106,108,110,112,114"),
        &allowed);
    assert_true(binding_parse_map_by(&b, &m, span_of(e->map_by), &err));
    assert_true(!e->rank_by || binding_parse_rank_by(&b, &m, span_of(e->rank_by), &err));
    assert_true(!e->bind_to || binding_parse_bind_to(&b, span_of(e->bind_to), &err));
    binding_settle(&b, &m);
    assert_true(host_affinity_init(&host, root, &allowed, &b, e->pin, e->ranks, &env, &err));
    for (uint32_t rank = 0; rank < e->ranks; rank++) {
        struct affinity own;

        assert_true(affinity_assign(&host, rank, e->pin, &own, &env, &err));
        buf_puts(&text, rank ? " " : "");
        cpus_format(&own.cpus, &text);
        if (e->gpus)
            buf_printf(&text, "/%s", env_get(&env, "CUDA_VISIBLE_DEVICES"));
    }
    assert_string_equal(buf_string(&text), e->expected);
    host_affinity_fini(&host);
    binding_fini(&b);
    strv_fini(&env);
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
        {"slot", "core", 3, "6 8,108 6", .allowed = "6,8,108"},
        {"slot", NULL, 1, "10,12,110,112", .pin = "1:1-2"},
        {"slot", "core", 3, "12,112/0 14,114/1 0,100/2", .gpus = 1},
    };

    for (size_t i = 0; i < LENGTH(examples); i++)
        check(&examples[i]);
}

static void quota_of_an_ancestor_counts_rounded_up(void **state)
{
    assert_int_equal(cpu_quota(root), 3);
}

int test_affinity(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_get_the_cpus_that_they_ask_for),
        cmocka_unit_test(quota_of_an_ancestor_counts_rounded_up),
    };

    return cmocka_run_group_tests_name("affinity", tests, set_up, tear_down);
}
