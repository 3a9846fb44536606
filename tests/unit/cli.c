#include "unit/unit.h"

#include <sanitizer/lsan_interface.h>

#include "cli/compat.h"
#include "cli/options.h"
#include "cli/parse.h"
#include "cli/table.h"

struct parsed {
    struct options o;
    struct strv env;
    struct error err;
};

static void parsed_fini(struct parsed *p)
{
    options_fini(&p->o);
    strv_fini(&p->env);
}

/* SYNTAX is NULL for the launcher's. */
static bool parse(struct parsed *p, const struct syntax *syntax, const char *env, const char *line)
{
    struct strv words = {0};
    bool valid;

    *p = (struct parsed){0};
    strv_add_words(&p->env, span_of(env));
    strv_add_words(&words, span_of(line));
    if (syntax) {
        options_init(&p->o, syntax, &p->env);
        valid = parse_variables(&p->o, "", &p->err) && parse_words(&p->o, words.v, &p->err);
    } else {
        valid = options_parse(&p->o, words.v, &p->env, &p->err);
    }
    strv_fini(&words);
    return valid;
}

static void the_parser_sees_only_the_environment_that_it_is_given(void **state)
{
    struct parsed p;

    assert_non_null(getenv("PATH"));
    assert_true(parse(&p, NULL, "A=1 A=2", "-x A -x PATH x"));
    assert_int_equal(p.o.later.count, 1);
    assert_string_equal(p.o.later.v[0], "A=1");
    assert_string_equal(p.o.warnings.v[0], "cannot pass PATH on: it is not set");
    parsed_fini(&p);
}

static void a_line_alone_takes_no_option_from_variables(void **state)
{
    struct strv env = strv_view((char *[]){"MUSTER_N=3", "MPIEXEC_TIMEOUT=1", NULL});
    struct options o;

    assert_true(options_parse_line(&o, (char *[]){"x", NULL}, &env, &(struct error){0}));
    assert_int_equal(o.apps.v[0].count + o.timeout_ms, 0);
    options_fini(&o);
}

static void lists_of_one_source_add_up(void **state)
{
    struct parsed p;

    assert_true(parse(&p, NULL, "MUSTER_H=z", "-H a -x A=1 -H b:2 -H c x : -H d -H e y"));
    assert_string_equal(p.o.apps.v[0].hosts, "a,b:2,c");
    assert_string_equal(p.o.apps.v[1].hosts, "d,e");
    parsed_fini(&p);
    assert_true(parse(&p, &daemon_syntax, "MUSTER_ALLOW=z", "--allow a,b --allow=c"));
    assert_int_equal(p.o.allow.count, 3);
    parsed_fini(&p);
}

static void each_role_has_its_own_idea_of_programs(void **state)
{
    struct parsed p;

    assert_true(parse(&p, &wrapper_syntax, "MUSTER_GPUS_PER_RANK=2 MUSTER_N=x", "-- x : -y"));
    assert_int_equal(p.o.binding.gpus, 2);
    assert_int_equal(p.o.apps.v[0].argv.count, 3);
    parsed_fini(&p);
    assert_false(parse(&p, &daemon_syntax, "", "--build b word"));
    assert_string_equal(p.o.build, "b");
    parsed_fini(&p);
}

static void a_switch_can_be_turned_off(void **state)
{
    static const char *const lines[] = {"--tag-output=0 x", "-l=no x", "-l --tag-output=off x",
                                        "--no-label x"};
    struct parsed p;

    for (size_t i = 0; i < LENGTH(lines); i++) {
        assert_true(parse(&p, NULL, "MUSTER_TAG_OUTPUT=1", lines[i]));
        assert_null(p.o.tag);
        parsed_fini(&p);
    }
}

static void only_a_close_spelling_is_suggested(void **state)
{
    static const char *const cases[][2] = {
        {"--hostfle", "--hostfile?"},
        {"--bind_to", "--bind-to?"},
        {"--tiemout", "--timeout?"},
        {"-NP", "--np?"},
        {"-z", "--help"},
        {"--nsh", "--help"},
        {"--gpus", "--help"},
        {"--account", "--help"},
        {"--mem", "--help"},
    };
    struct parsed p;

    for (size_t i = 0; i < LENGTH(cases); i++) {
        assert_false(parse(&p, NULL, "", cases[i][0]));
        assert_holds(p.err.hint, cases[i][1]);
        parsed_fini(&p);
    }
}

static void a_misspelt_variable_draws_a_warning(void **state)
{
    struct parsed p;

    assert_true(
        parse(&p, NULL,
              "MUSTER_BINDTO=core MUSTER_RANK=0 MUSTER_SIZE=1 MUSTER_RESTART=0 MUSTER_NIC=a "
              "MUSTER_HOSTNAME=a MUSTER_LOCAL_RANK=0 MUSTER_NODES=1 MUSTER_ROOT=/",
              "x"));
    assert_int_equal(p.o.warnings.count, 1);
    assert_holds(p.o.warnings.v[0], "MUSTER_BINDTO: did you mean the variable for --bind-to?");
    parsed_fini(&p);
}

static void slurms_option_for_srun_displaces_no_agents_arguments(void **state)
{
    struct parsed p;

    assert_true(parse(
        &p, NULL, "OMPI_MCA_plm_rsh_args=-p22 HYDRA_LAUNCHER_EXTRA_ARGS=--external-launcher", "x"));
    assert_string_equal(p.o.agent_arguments, "-p22");
    assert_int_equal(p.o.warnings.count, 0);
    parsed_fini(&p);
}

static void final_statuses_come_singly_or_in_ranges(void **state)
{
    struct parsed p;

    assert_true(parse(&p, NULL, "", "--final-status 2,64-78 x"));
    for (size_t status = 0; status < LENGTH(p.o.is_final_status); status++)
        assert_int_equal(p.o.is_final_status[status],
                         status == 2 || (status >= 64 && status <= 78));
    parsed_fini(&p);
    assert_false(parse(&p, NULL, "", "--final-status 64-256 x"));
    assert_holds(p.err.cause, "from 1 to 255");
    parsed_fini(&p);
}

static void a_star_exports_all_but_the_key(void **state)
{
    struct parsed p;

    assert_true(parse(&p, NULL, "Z=0 MUST=1 MUSTER_SECRET=2 MUSTARD=3 MUS=5 A=4", "-x MUST* x"));
    assert_int_equal(p.o.apps.v[0].env.count, 2);
    assert_string_equal(p.o.apps.v[0].env.v[1], "MUSTARD=3");
    parsed_fini(&p);
}

static void open_mpis_timeout_can_ask_for_stacks(void **state)
{
    static const char *const lines[] = {"--timeout 90 --get-stack-traces x",
                                        "--rtos timeout=0:01:30,get-stack-traces x"};
    struct parsed p;

    for (size_t i = 0; i < LENGTH(lines); i++) {
        assert_true(parse(&p, NULL, "", lines[i]));
        assert_true(p.o.stacks && p.o.timeout_ms == 90000 && p.o.warnings.count == 0);
        parsed_fini(&p);
    }
}

static void open_mpis_wishes_are_no_part_of_a_directory(void **state)
{
    static const struct {
        const char *line, *pattern;
        bool tee;
    } cases[] = {
        {"--output-filename a:nojobid,nocopy x", "a/rank.%R/stdout", false},
        {"--output-filename a:NOCOPY x", "a/%j/rank.%R/stdout", false},
        {"--output-filename a:b x", "a:b/%j/rank.%R/stdout", true},
    };
    struct parsed p;

    for (size_t i = 0; i < LENGTH(cases); i++) {
        assert_true(parse(&p, NULL, "", cases[i].line));
        assert_string_equal(p.o.stdout_pattern, cases[i].pattern);
        assert_int_equal(p.o.tee, cases[i].tee);
        parsed_fini(&p);
    }
}

static void a_duration_is_a_decimal_number_with_a_unit_or_a_time(void **state)
{
    static const struct {
        const char *text;
        uint32_t ms;
    } valid[] = {{"0", 0},          {"2", 2000},        {" +2.5 ", 2500},       {".5", 500},
                 {"3.", 3000},      {"0.1", 100},       {"1.1", 1100},          {"0.0001", 1},
                 {"1e-05", 1},      {"1.5E2", 150000},  {"1e+1m", 600000},      {"0e999", 0},
                 {"0.5h", 1800000}, {"1:30.25", 90250}, {"4000000", 4000000000}};
    static const char *const invalid[] = {"",
                                          ".",
                                          "+",
                                          "-1",
                                          "1e",
                                          "1e+",
                                          "e1",
                                          "1.2.3",
                                          "1e999",
                                          "4000001",
                                          "inf",
                                          "nan",
                                          "1:",
                                          "1:60",
                                          "1:-1",
                                          "1:30s",
                                          "1e99999999999999999999"};
    struct error err;
    uint32_t ms;

    for (size_t i = 0; i < LENGTH(valid); i++) {
        assert_true(option_duration(valid[i].text, &ms, &err));
        assert_int_equal(ms, valid[i].ms);
    }
    for (size_t i = 0; i < LENGTH(invalid); i++)
        assert_false(option_duration(invalid[i], &ms, &err));
}

static void every_text_is_freed_with_the_options(void **state)
{
    const struct option *const tables[] = {own_options, foreign_options};

    for (size_t i = 0; i < LENGTH(tables); i++) {
        for (const struct option *option = tables[i]; option->names; option++) {
            struct parsed p;

            assert_true(parse(&p, NULL, "", "x"));
            option_apply(&p.o, option, "test", (char *[]){"1", "1", "1", NULL}, &p.err);
            parsed_fini(&p);
        }
    }
    assert_int_equal(__lsan_do_recoverable_leak_check(), 0);
}

SUITE(cli)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_parser_sees_only_the_environment_that_it_is_given),
        cmocka_unit_test(a_line_alone_takes_no_option_from_variables),
        cmocka_unit_test(lists_of_one_source_add_up),
        cmocka_unit_test(each_role_has_its_own_idea_of_programs),
        cmocka_unit_test(a_duration_is_a_decimal_number_with_a_unit_or_a_time),
        cmocka_unit_test(a_switch_can_be_turned_off),
        cmocka_unit_test(a_star_exports_all_but_the_key),
        cmocka_unit_test(open_mpis_timeout_can_ask_for_stacks),
        cmocka_unit_test(open_mpis_wishes_are_no_part_of_a_directory),
        cmocka_unit_test(final_statuses_come_singly_or_in_ranges),
        cmocka_unit_test(only_a_close_spelling_is_suggested),
        cmocka_unit_test(a_misspelt_variable_draws_a_warning),
        cmocka_unit_test(slurms_option_for_srun_displaces_no_agents_arguments),
        cmocka_unit_test(every_text_is_freed_with_the_options),
    };

    return cmocka_run_group_tests_name("cli", tests, NULL, NULL);
}
