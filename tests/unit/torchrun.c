#include "unit/unit.h"

#include "base/env.h"
#include "base/template.h"
#include "cli/options.h"
#include "cli/torchrun.h"
#include "cli/torchrun_logs.h"
#include "cli/torchrun_nodes.h"

static struct options o;
static struct strv env;
static struct error err;

static int forget(void **state)
{
    if (o.syntax)
        options_fini(&o);
    o = (struct options){0};
    strv_fini(&env);
    return 0;
}

static bool parse_as(const char *name, const char *variables, const char *line)
{
    struct strv words = {0};

    forget(NULL);
    strv_add_words(&env, span_of(variables));
    strv_add(&env, "MUSTER_SITE_DEFAULTS=");
    strv_add_words(&words, span_of(line));

    bool valid = strcmp(name, "muster") == 0 ? options_parse(&o, words.v, &env, &err) &&
                                                   torchrun_check_not_awaited(&o, &err)
                                             : torchrun_parse(&o, name, words.v, &env, &err);
    strv_fini(&words);
    return valid;
}

static bool parse(const char *variables, const char *line)
{
    return parse_as("torchrun", variables, line);
}

static void assert_command(const char *expected)
{
    struct buf line = {0};

    strv_join(&o.apps.v[0].argv, " ", &line);
    assert_string_equal(buf_string(&line), expected);
    buf_fini(&line);
}

static void the_script_becomes_a_command(void **state)
{
    static const char *const cases[][3] = {
        {"", "a.py --nnodes 2 : b", "python3 -u a.py --nnodes 2 : b"},
        {"PYTHON_EXEC=/p", "-m --nproc 2 a.b c", "/p -u -m a.b c"},
        {"PET_NO_PYTHON=1", "a b", "a b"},
        {"", "--no_python --run-path -m -- a.py", "python3 -u a.py"},
    };

    for (size_t i = 0; i < LENGTH(cases); i++) {
        assert_true(parse(cases[i][0], cases[i][1]));
        assert_command(cases[i][2]);
    }
    assert_true(parse_as("/usr/bin/torchrun", "", "a.py"));
    assert_command("/usr/bin/python3 -u a.py");
    assert_true(parse_as("/usr/bin/muster.1", "", "a.py"));
    assert_command("python3 -u a.py");
}

static void hosts_meet_where_the_store_is_not(void **state)
{
    static const char *const cases[][4] = {
        {"--nnodes 2", "127.0.0.1:29400", "127.0.0.1", "29500"},
        {"--nnodes 2 --master-addr [::1] --master-port 1100", "[::1]:1200", "::1", "1100"},
        {"--nnodes 2 --rdzv-endpoint a:5000 --master-addr b", "a:4900", "a", "5000"},
        {"--nnodes 2 --join b:7", "b:7", "127.0.0.1", "29500"},
        {"--nnodes 2 --rdzv-backend c10d --rdzv-endpoint a", "a:29400", "", ""},
        {"--nnodes 1:2 --rdzv-backend c10d --rdzv-endpoint [::1]:5", "[::1]:5", "", ""},
        {"--nnodes 1:2 --rdzv-backend c10d --rdzv-endpoint localhost:0", NULL, "", ""},
        {"--nnodes 1:2 --standalone --rdzv-endpoint a:1", NULL, "", ""},
        {"--nnodes 1:1 --master-port 7", NULL, "127.0.0.1", "7"},
        {"--rdzv-endpoint=", NULL, "127.0.0.1", ""},
    };

    for (size_t i = 0; i < LENGTH(cases); i++) {
        char *line = xformat("%s a.py", cases[i][0]);

        assert_true(parse("MUSTER_KEY=k MASTER_PORT=1", line));
        assert_string_equal(o.join ? o.join : "none", cases[i][1] ? cases[i][1] : "none");
        assert_string_equal(env_get(&o.env, "MASTER_ADDR"), cases[i][2]);
        assert_string_equal(env_get(&o.env, "MASTER_PORT"), cases[i][3]);
        free(line);
    }
}

static void only_the_static_backend_numbers_hosts(void **state)
{
    const char *pod = "PET_NNODES=2:3 PET_NODE_RANK=1 MUSTER_KEY=k";

    assert_true(parse(pod, "a.py"));
    assert_true(o.node_rank == 1 && o.least_nodes == 3);
    assert_true(parse(pod, "--rdzv-backend c10d a.py"));
    assert_true(o.node_rank == NO_RANK && o.ignores_node_variables && o.least_nodes == 2);
    assert_int_equal(o.last_call_ms, 30000);
    assert_true(parse(pod, "--rdzv-backend c10d --rdzv-conf 'is_host=true, join_timeout=7,"
                           "keep_alive_interval=2,last_call_timeout=0' a.py"));
    assert_true(o.node_rank == 0 && o.launch_ms == 7000 && o.host_ms == 6000 && !o.last_call_ms);
}

static void what_is_not_obeyed_is_named(void **state)
{
    static const char *const refused[][2] = {
        {"--nnodes 2 a", "key"},
        {"--nnodes 2 --rdzv-backend etcd a", "etcd"},
        {"--nnodes 2 --rdzv-backend c10d --rdzv-conf store_type=file a", "store_type"},
        {"--nnodes 2 --standalone a", "--standalone"},
        {"--nnodes 3:2 a", "--nnodes"},
        {"--node-rank 1 a", "--node-rank"},
        {"--nproc-per-node 0 a", "--nproc-per-node"},
        {"--logs-specs mine a", "--logs-specs"},
        {"--tee 4 a", "--tee"},
        {"--no-python -m a", "--module"},
        {"--rdzv 1 a", "unknown option --rdzv"},
        {"-H n1 a", "-H is not for torchrun"},
        {"--nnodes 1", "no script"},
    };
    static const char *const warned[][3] = {
        {"", "--local_addr 10.0.0.1 a", "--local_addr"},
        {"", "--numa-binding node a", "--numa-binding"},
        {"PET_DUPLICATE_STDOUT_FILTERS=x", "a", "PET_DUPLICATE_STDOUT_FILTERS"},
        {"", "--signals-to-handle SIGUSR1 a", "--signals-to-handle"},
        {"MUSTER_KEY=k", "--nnodes 2 --rdzv-conf read_timeout=1 a", "read_timeout"},
        {"TORCHELASTIC_HEALTH_CHECK_PORT=1", "a", "TORCHELASTIC_HEALTH_CHECK_PORT"},
        {"MUSTER_H=n1", "a", "MUSTER_H"},
    };

    for (size_t i = 0; i < LENGTH(refused); i++) {
        assert_false(parse("", refused[i][0]));
        assert_holds(err.cause, refused[i][1]);
    }
    for (size_t i = 0; i < LENGTH(warned); i++) {
        assert_true(parse(warned[i][0], warned[i][1]));
        assert_int_equal(o.warnings.count, 1);
        assert_holds(o.warnings.v[0], warned[i][2]);
    }
}

/* However each setting is spelt, the same job results. */
static void every_spelling_means_the_same(void **state)
{
    static const char *const forms[][4] = {
        {"PET_NNODES=2:5", "--nnodes 2:5", "--nnode=2:5", "--nn 2:5"},
        {"PET_NPROC_PER_NODE=3", "--nproc-per-node 3", "--nproc_per_node=3", "--nproc 3"},
        {"PET_RDZV_BACKEND=c10d", "--rdzv-backend c10d", "--rdzv_backend=c10d", "--rdzv_b c10d"},
        {"PET_RDZV_ENDPOINT=a_b:9", "--rdzv-endpoint a_b:9", "--rdzv_endpoint=a_b:9",
         "--rdzv-e=a_b:9"},
        {"PET_MAX_RESTARTS=4", "--max-restarts 4", "--max_restarts=4", "--max 4"},
        {"PET_TEE=0:2", "--tee 0:2", "-t0:2", "-t 0:2"},
        {"PET_MODULE=1", "--module", "-m", "--mod"},
    };

    for (uint64_t round = 0, random = 1; round < 300; round++) {
        struct buf variables = {0}, line = {0};
        size_t first = next_random(&random) % LENGTH(forms);

        for (size_t i = 0; i < LENGTH(forms); i++) {
            size_t form = next_random(&random) % 4;

            buf_printf(form ? &line : &variables, "%s ", forms[(first + i) % LENGTH(forms)][form]);
        }
        buf_puts(&line, "--key k a_b --max_restarts=1");
        assert_true(parse(buf_string(&variables), buf_string(&line)));
        assert_true(o.least_nodes == 2 && o.nodes == 5 && o.mapping.per_host == 3 &&
                    o.restarts == 4);
        assert_string_equal(o.join, "a_b:9");
        assert_string_equal(o.torchrun.tee, "0:2");
        assert_command("python3 -u -m a_b --max_restarts=1");
        buf_fini(&variables);
        buf_fini(&line);
    }
}

static void output_goes_by_local_rank(void **state)
{
    /* For stdout and stderr of ranks 0 to 3: to a file, to the console, and tagged there. */
    static const char *const expected[] = {"f--", "fct", "-c-", "fct", "f-t", "---", "-c-", "-c-"};

    assert_true(parse("", "-r 0:3 -t 0:2,1:2,2:1 --local-ranks-filter 0,1,3 a"));
    for (uint32_t i = 0; i < LENGTH(expected); i++) {
        struct log_route r = torchrun_route(&o.torchrun, i / 2, i % 2 ? LOG_STDERR : LOG_STDOUT);
        char seen[] = {r.to_file ? 'f' : '-', r.to_console ? 'c' : '-', r.tagged ? 't' : '-', 0};

        assert_string_equal(seen, expected[i]);
    }
}

static void local_ranks_are_counted_across_blocks(void **state)
{
    static const uint32_t shares[][2] = {{0, 2}, {1, 2}, {2, 1}, {0, 1}, {1, 1}, {1, 3}};
    uint32_t counts[3] = {0}, rank = 0;
    struct placement p = {0};

    for (size_t i = 0; i < LENGTH(shares); i++)
        placement_append(&p, shares[i][0], shares[i][0], shares[i][1]);
    for (size_t i = 0; i < LENGTH(shares); i++)
        for (uint32_t j = 0; j < shares[i][1]; j++)
            assert_int_equal(placement_local_rank(&p, rank++), counts[shares[i][0]]++);
    placement_fini(&p);
}

static void templates_expand_as_pythons_do(void **state)
{
    struct strv values = strv_view((char *[]){"a=1", NULL});
    struct buf out = {0};

    template_expand("$a ${a}b $ab ${a $$a ${b} $-$", &values, &out);
    assert_string_equal(buf_string(&out), "1 1b $ab ${a $a ${b} $-$");
    buf_fini(&out);
}

static void plain_muster_does_not_run_alone_among_pods(void **state)
{
    assert_false(parse_as("muster", "PET_NNODES=2", "a"));
    assert_holds(err.hint, "--as=torchrun");
    assert_false(parse_as("muster", "PET_NNODES=1:4", "-n 2 a"));
    assert_true(parse_as("muster", "PET_NNODES=1:1", "a"));
    assert_true(parse_as("muster", "PET_NNODES=2", "--join a:1 --nodes 2 a"));
    assert_true(parse_as("muster", "PET_NNODES=2", "-H a,b a"));
    assert_true(parse_as("muster", "PET_NNODES=2 MUSTER_RANK=0", "a"));
}

SUITE(torchrun)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_script_becomes_a_command),
        cmocka_unit_test(hosts_meet_where_the_store_is_not),
        cmocka_unit_test(only_the_static_backend_numbers_hosts),
        cmocka_unit_test(what_is_not_obeyed_is_named),
        cmocka_unit_test(every_spelling_means_the_same),
        cmocka_unit_test(output_goes_by_local_rank),
        cmocka_unit_test(local_ranks_are_counted_across_blocks),
        cmocka_unit_test(templates_expand_as_pythons_do),
        cmocka_unit_test(plain_muster_does_not_run_alone_among_pods),
    };

    return cmocka_run_group_tests_name("torchrun", tests, NULL, forget);
}
