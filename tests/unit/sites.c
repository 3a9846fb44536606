/* What muster reads of a site: Slurm's answers, the libraries' files, and the hardware. */
#include "unit/unit.h"

#include <stdio.h>

#include "base/env.h"
#include "base/file.h"
#include "base/remove.h"
#include "boot/agent/slurm.h"
#include "placement/allocation.h"
#include "placement/environment.h"
#include "placement/intel_platform.h"
#include "rank/rdma.h"
#include "rank/site_files.h"

static const char het_job[] =
    "JobId=7 HetJobId=7 HetJobOffset=0 JobName=a\n"
    "   JOB_GRES=gpu:a100:7\n"
    "     Nodes=n[1,3] CPU_IDs=0-3 Mem=400 GRES=gpu:a100:2(IDX:0,3),gpu:v100:1(IDX:4),nic(CNT:2)\n"
    "     Nodes=n2 CPU_IDs=0 Mem=100 GRES=gpu:1(IDX:1)\n"
    "     Nodes=n4 CPU_IDs=0 Mem=100 GRES=gpu:1(IDX:3)\n"
    "\n"
    "JobId=8 HetJobId=7 HetJobOffset=1 JobName=a\n"
    "     Nodes=n5 CPU_IDs=0 Mem=100 GRES=\n"
    "JobId=9 ArrayJobId=7 ArrayTaskId=1 JobName=another\n"
    "     Nodes=n6 CPU_IDs=0 Mem=100 GRES=gpu:1(IDX:0)\n";

static void assert_joined(const struct strv *words, const char *expected)
{
    struct buf text = {0};

    strv_join(words, " ", &text);
    assert_string_equal(buf_string(&text), expected);
    buf_fini(&text);
}

static void assert_step(const struct slurm_steps *steps, char *host, const char *expected)
{
    struct strv argv = {0}, hosts = strv_view((char *[]){host, NULL});
    struct buf text = {0};

    slurm_step_arguments(slurm_step_of(steps, host), &hosts, &argv);
    strv_join(&argv, " ", &text);
    assert_holds(buf_string(&text), expected);
    buf_fini(&text);
    strv_fini(&argv);
}

static void hosts_that_hold_the_same_share_a_step(void **state)
{
    struct strv env = strv_view((char *[]){"SLURM_JOB_ID=7", NULL});
    struct slurm_steps steps;

    slurm_steps_init(&steps, &env);
    assert_true(slurm_steps_read(&steps, &env, span_of(het_job)));
    assert_ptr_equal(slurm_step_of(&steps, "n2"), slurm_step_of(&steps, "n4"));
    assert_step(&steps, "n3", "--het-group=0 --gres=gpu:3,nic:2 --exclude=n2,n4 --nodes=1");
    assert_step(&steps, "n2", "--het-group=0 --gres=gpu:1 --exclude=n[1,3] --nodes=1");
    assert_step(&steps, "n5", "--het-group=1 --gres=none --nodes=1");
    assert_step(&steps, "n6", "--job-name=musterd --nodes=1");
    assert_false(slurm_steps_read(&steps, &env, SPAN("slurm_load_jobs error: Invalid job id\n")));
    slurm_steps_fini(&steps);
}

static void damaged_answers_give_only_plain_options(void **state)
{
    struct strv env = strv_view((char *[]){"SLURM_JOB_ID=7", NULL}), names = {0};
    static const char noise[] = " \n:,()=[]-#9x\"";

    for (uint64_t seed = 0, round = 0; round < 3000; round++) {
        char text[sizeof het_job];
        struct slurm_steps steps;

        memcpy(text, het_job, sizeof text);
        for (int i = 0; i < 4; i++)
            text[next_random(&seed) % sizeof text] = noise[next_random(&seed) % sizeof noise];

        struct span damaged = {text, next_random(&seed) % sizeof text};
        slurm_steps_init(&steps, &env);
        slurm_steps_read(&steps, &env, damaged);
        for (size_t i = 0; i < steps.count; i++)
            assert_true(!steps.v[i]->gres || !strpbrk(steps.v[i]->gres, " \n()=[]#\""));
        slurm_steps_fini(&steps);
        site_files_parse(damaged, "", &names);
        strv_fini(&names);
    }
}

static void assert_hosts(char **variables, const char *expected)
{
    struct strv env = strv_view(variables), listed = {0};
    struct hosts hosts = {0};
    struct error err;

    assert_true(allocation_read(allocation_detect(&env), &env, &hosts, &err));
    for (size_t i = 0; i < hosts.count; i++)
        strv_add_take(&listed, xformat("%s:%u", hosts.v[i].name, hosts.v[i].slots));
    assert_joined(&listed, expected);
    strv_fini(&listed);
    hosts_fini(&hosts);
}

static void a_step_has_its_own_hosts_but_sallocs_shell_has_the_jobs(void **state)
{
    char *variables[] = {"SLURM_STEP_ID=3",
                         "SLURM_JOB_NODELIST=n[1-2]",
                         "SLURM_STEP_NODELIST=n2",
                         "SLURM_STEP_TASKS_PER_NODE=1",
                         "SLURM_JOB_CPUS_PER_NODE=2(x2)",
                         NULL};

    assert_hosts(variables, "n2:1");
    variables[0] = "SLURM_STEP_ID=4294967290";
    assert_hosts(variables, "n1:2 n2:2");
}

static void settings_are_found_however_they_are_written(void **state)
{
    struct strv names = {0};

    site_files_parse(SPAN("\xef\xbb\xbf a = 1\r\n# b = 2\n\n[section]\n;c=3\n\td=x=y # e=4\n"
                          "--mca f 5 -x G=6 -mca h 7\ni=8"),
                     "P_", &names);
    assert_joined(&names, "P_a P_d P_f G P_h P_i");
    strv_fini(&names);
}

static void put(const char *root, const char *directory, const char *name, const char *text)
{
    char *place = xformat("%s/%s", root, directory), *path = xformat("%s/%s", place, name);

    assert_true(file_make_directories(place) && file_replace(path, span_of(text)));
    free(place);
    free(path);
}

static void only_ports_that_ucx_can_use_are_listed(void **state)
{
    static const char address[] = "fe80:0000:0000:0000:0c42:a103:0001:0203\n";
    static const struct {
        const char *name, *type, *state, *gid;
        bool has_node;
        const char *vendor;
    } devices[] = {
        {"mlx5_0", "1: CA\n", "4: ACTIVE\n", address, true},
        {"mlx5_1", "1: CA\n", "1: DOWN\n", address, true},
        {"mlx5_2", "1: CA\n", "4: ACTIVE\n", address, false},
        {"mlx5_3", "1: CA\n", "4: ACTIVE\n", "0000:0000:0000:0000:0000:0000:0000:0000\n", true},
        {"irdma0", "4: RNIC\n", "4: ACTIVE\n", address, true, "0x8086\n"},
        {"rdmap0s6", "7: unspecified\n", "4: ACTIVE\n", address, true, "0x1d0f\n"},
    };
    char root[] = "/tmp/muster-unit-XXXXXX", place[64], node[16];
    struct strv ports = {0};

    assert_non_null(mkdtemp(root));
    for (size_t i = 0; i < LENGTH(devices); i++) {
        snprintf(place, sizeof place, "sys/class/infiniband/%s", devices[i].name);
        put(root, place, "node_type", devices[i].type);
        snprintf(place, sizeof place, "sys/class/infiniband/%s/device", devices[i].name);
        put(root, place, "vendor", devices[i].vendor ? devices[i].vendor : "0x15b3\n");
        snprintf(place, sizeof place, "sys/class/infiniband/%s/ports/1", devices[i].name);
        put(root, place, "state", devices[i].state);
        snprintf(place, sizeof place, "sys/class/infiniband/%s/ports/1/gids", devices[i].name);
        put(root, place, "0", devices[i].gid);
        snprintf(node, sizeof node, "uverbs%zu", i);
        snprintf(place, sizeof place, "sys/class/infiniband_verbs/%s", node);
        put(root, place, "ibdev", devices[i].name);
        if (devices[i].has_node)
            put(root, "dev/infiniband", node, "");
    }
    rdma_list_ports(root, &ports);
    assert_true(remove_directory(root, NULL, &(struct error){0}));
    assert_joined(&ports, "mlx5_0:1 rdmap0s6:1");
    strv_fini(&ports);
}

static void assert_platform(uint32_t signature, bool has_avx512, const char *tuning,
                            const char *transport)
{
    struct intel_platform p = intel_platform_of(signature, has_avx512);

    assert_string_equal(p.tuning ? p.tuning : "", tuning);
    assert_string_equal(p.transport ? p.transport : "", transport);
}

static void xeons_have_intel_mpis_names(void **state)
{
    assert_platform(0x50654, true, "", "skx_avx2");
    assert_platform(0x50657, true, "", "clx_avx2");
    assert_platform(0x606a6, true, "icx", "icx");
    assert_platform(0x806f8, true, "spr", "spr");
    assert_platform(0xc06f2, true, "emr", "spr");
    assert_platform(0xa06d1, true, "gnr", "gnr");
    assert_platform(0xa06f3, false, "srf", "");
    assert_platform(0x806f8, false, "", "");
    assert_platform(0xa80ff0, true, "", ""); /* AMD's family, with a Xeon's model number */
}

static void an_outer_musters_guesses_do_not_travel(void **state)
{
    struct strv launcher = {0}, job = {0};

    env_set(&launcher, "I_MPI_SHM", "users");
    env_set(&launcher, "I_MPI_PLATFORM", "spr");
    env_set(&launcher, "OMP_NUM_THREADS", "2");
    environment_mark_guesses(&launcher, 1);
    env_set(&launcher, "OMP_NUM_THREADS", "3"); /* as the rank's script might */
    environment_for_job(&launcher, &job);
    assert_int_equal(job.count, 2);
    assert_string_equal(env_get(&job, "I_MPI_SHM"), "users");
    assert_string_equal(env_get(&job, "OMP_NUM_THREADS"), "3");
    strv_fini(&launcher);
    strv_fini(&job);
}

SUITE(sites)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hosts_that_hold_the_same_share_a_step),
        cmocka_unit_test(damaged_answers_give_only_plain_options),
        cmocka_unit_test(a_step_has_its_own_hosts_but_sallocs_shell_has_the_jobs),
        cmocka_unit_test(settings_are_found_however_they_are_written),
        cmocka_unit_test(only_ports_that_ucx_can_use_are_listed),
        cmocka_unit_test(xeons_have_intel_mpis_names),
        cmocka_unit_test(an_outer_musters_guesses_do_not_travel),
    };

    return cmocka_run_group_tests_name("sites", tests, NULL, NULL);
}
