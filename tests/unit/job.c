#include "unit/unit.h"

#include "doctor/findings.h"
#include "placement/allocation.h"
#include "placement/mapper.h"
#include "placement/rank_set.h"

static void assert_hosts(struct hosts *hosts, const char *expected)
{
    struct buf text = {0};

    for (size_t i = 0; i < hosts->count; i++)
        buf_printf(&text, "%s=%u ", hosts->v[i].name, hosts->v[i].slots);
    assert_string_equal(buf_string(&text), expected);
    buf_fini(&text);
    hosts_fini(hosts);
}

static void lists_expand(void **state)
{
    struct hosts hosts = {0};
    struct error err;

    assert_true(hosts_add_list(&hosts, SPAN("r[1-2]n[09-10]:2,a, a:3,u@[::1]:4,fd00::7"), &err));
    assert_hosts(&hosts, "r1n09=2 r1n10=2 r2n09=2 r2n10=2 a=4 u@::1=4 fd00::7=1 ");
    assert_true(allocation_read_slurm("n[01-03,7],gpu5", "2(x3),1,8", &hosts, &err));
    assert_hosts(&hosts, "n01=2 n02=2 n03=2 n7=1 gpu5=8 ");
}

static void bad_lists_add_nothing(void **state)
{
    static const char *const lists[] = {"n[2-1]", "n[1", "n]", "n[]",
                                        "n[a]",   "a:x", ",",  "a[1-256]b[1-257]"};
    struct hosts hosts = {0};
    struct error err;

    for (size_t i = 0; i < LENGTH(lists); i++)
        assert_false(hosts_add_list(&hosts, span_of(lists[i]), &err));
    assert_hosts(&hosts, "");
    assert_true(hosts_add_list(&hosts, SPAN("a[1-256]b[1-256]"), &err));
    hosts_fini(&hosts);
}

static void any_slice_agrees_with_the_whole(void **state)
{
    for (uint64_t seed = 0; seed < 500; seed++) {
        uint64_t random = seed;
        uint32_t hosts[200], first = (uint32_t)(next_random(&random) % 6), end = first + 3;
        struct placement whole = {0}, slice = {0};
        struct buf bytes = {0};

        for (uint32_t rank = 0, host = 0; rank < LENGTH(hosts); rank++) {
            host = next_random(&random) % 20 ? (host + (rank % (seed % 3 + 1) == 0)) % 8 : seed % 8;
            placement_append(&whole, hosts[rank] = host, host, 1);
        }
        placement_encode(&whole, first, end, &bytes);
        placement_decode(&slice, &(struct reader){.rest = buf_span(&bytes)}, LENGTH(hosts));
        for (uint32_t rank = 0; rank < LENGTH(hosts); rank++) {
            assert_int_equal(placement_host_of(&whole, rank), hosts[rank]);
            assert_int_equal(placement_host_of(&slice, rank),
                             hosts[rank] >= first && hosts[rank] < end ? hosts[rank] : NO_HOST);
        }
        placement_fini(&whole);
        placement_fini(&slice);
        buf_fini(&bytes);
    }
}

static void mapping_is_withheld_when_it_would_crash_mpich(void **state)
{
    struct placement p = {0};

    for (uint32_t blocks = 1; blocks <= 84; blocks++) {
        placement_append(&p, 0, 0, 1);
        placement_append(&p, 1, 1, 1);

        char *mapping = placement_pmi_mapping(&p);
        assert_int_equal(strlen(mapping), blocks <= 83 ? 8 + 8 * blocks : 0);
        free(mapping);
    }
    placement_fini(&p);
}

static void groups_are_equal_however_they_are_listed(void **state)
{
    struct rank_set a = {0}, b = {0};
    struct buf names[2] = {0};

    rank_set_add(&a, 1, 0, 2);
    rank_set_add(&a, 0, 0, 3);
    for (uint32_t rank = 3; rank--;) {
        rank_set_add(&b, 0, rank, 1);
        rank_set_add(&b, 1, rank % 2, 1);
    }
    rank_set_normalize(&a);
    rank_set_normalize(&b);
    fence_name_encode(&a, NO_BYTES, &names[0]);
    fence_name_encode(&b, NO_BYTES, &names[1]);
    assert_true(span_equal(buf_span(&names[0]), buf_span(&names[1])));
    assert_int_equal(rank_set_overlap(&b, 0, 1, 10), 2);
    rank_set_fini(&a);
    rank_set_fini(&b);
    buf_fini(&names[0]);
    buf_fini(&names[1]);
}

static void a_clock_is_wrong_only_beyond_the_time_that_the_answer_took(void **state)
{
    static const struct {
        uint64_t clock_ms;
        const char *value;
        bool wrong;
    } cases[] = {
        {95000, "within 5 s of the launcher's", false},
        {135000, "within 5 s of the launcher's", false},
        {94000, "6 s behind the launcher's", true},
        {190000, "60 s ahead of the launcher's", true},
    };

    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct findings f = {.clock_ms = cases[i].clock_ms};

        findings_check_clock(&f, 100000, 130000);
        assert_string_equal(f.v[0].value, cases[i].value);
        assert_int_equal(f.v[0].remedy != NULL, cases[i].wrong);
        findings_fini(&f);
    }
}

SUITE(job)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_expand),
        cmocka_unit_test(a_clock_is_wrong_only_beyond_the_time_that_the_answer_took),
        cmocka_unit_test(bad_lists_add_nothing),
        cmocka_unit_test(any_slice_agrees_with_the_whole),
        cmocka_unit_test(mapping_is_withheld_when_it_would_crash_mpich),
        cmocka_unit_test(groups_are_equal_however_they_are_listed),
    };

    return cmocka_run_group_tests_name("job", tests, NULL, NULL);
}
